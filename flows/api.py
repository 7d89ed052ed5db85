"""What `import nightrec` offers, besides the flow. None of it uses Prefect.

The numeric libraries are slow to import and set environment variables, so they wait for a call.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nightrec.pipeline import loader
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.options import ReadOptions
from nightrec.pipeline.loader import LoadResult
from nightrec.pipeline.settings import EvaluationSettings, Settings, as_settings


@dataclass(frozen=True)
class RunResult:
    run_id: int
    counts: Mapping[str, Mapping[str, float]]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class EvaluationResult:
    # By model, the best first, and then by metric.
    metrics: Mapping[str, Mapping[str, float]]
    notes: tuple[str, ...]


def load(
    kind: Literal["ratings", "events", "items", "features", "exclusions"],
    source: object,
    settings: Settings | str | Path | None = None,
    *,
    options: ReadOptions | None = None,
    replace: bool = False,
) -> LoadResult:
    """Put all of a file or a frame into an input table, or nothing. A frame is anything that Arrow reads."""
    return loader.load(kind, source, as_settings(settings), options or ReadOptions(), replace)


def run(settings: Settings | str | Path | None = None, *, force: bool = False) -> RunResult:
    """Run one night in this process, and publish it. With `force`, even if the inputs look broken."""
    from nightrec.flows.nightly import night
    from nightrec.pipeline.night.run import open_run

    with open_run(as_settings(settings)) as opened:
        published = night(opened, force)
        opened.conclude(published.warnings)
    return RunResult(published.run_id, published.record.counts, published.record.notes, published.warnings)


def evaluate(settings: Settings | str | Path | None = None) -> EvaluationResult:
    """Compare the models on held-out ratings and events. Nothing is written."""
    from nightrec.pipeline.compute.blocks import Compute
    from nightrec.pipeline.night import evaluation
    from nightrec.pipeline.night.site import read_site

    settings = as_settings(settings).model_copy(update={"evaluation": EvaluationSettings(enabled=True)})
    site = read_site(settings, Compute.of(settings))
    found = evaluation.evaluate(site, evaluation.learn(site), every_measure=True)
    if not found.figures:
        raise NightrecError("There are too few likes to hold any out. Load more data, and try again.")
    ranked = sorted(found.figures.items(), key=lambda pair: -pair[1]["ndcg"])
    return EvaluationResult(dict(ranked), (site.record + found.record).notes)
