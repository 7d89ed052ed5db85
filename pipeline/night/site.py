"""The first stage: read the inputs, check them, and plan the night."""

from dataclasses import dataclass, replace

import pyarrow as pa

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.dataset.build import build_dataset
from nightrec.pipeline.dataset.data import Dataset, Names
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.dataset.scale import Precedent, precedent_in
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.published import published_if_any
from nightrec.pipeline.db.runs import RunRow
from nightrec.pipeline.db.snapshot import read_inputs
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.inputs import Inputs
from nightrec.pipeline.models.model import Context
from nightrec.pipeline.models.registry import BLEND, MODELS, usual_configs
from nightrec.pipeline.night.guard import count_users_with_a_list, guard
from nightrec.pipeline.night.plan import Plan, make_plan, spare_memory
from nightrec.pipeline.night.record import Record
from nightrec.pipeline.night.run import Run
from nightrec.pipeline.night.shelves import Shelf, make_shelves
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.settings import Settings
from nightrec.pipeline.similarity.alike import find_alike


@dataclass(frozen=True)
class Site:
    """Tonight's data, and what is to be done with it."""

    settings: Settings
    names: Names
    context: Context
    shelves: tuple[Shelf, ...]  # the main list first
    plan: Plan
    record: Record

    @property
    def data(self) -> Dataset:
        return self.context.history.data

    @property
    def rules(self) -> Rules:
        return self.shelves[0].request.rules


def read_guarded(run: Run, force: bool) -> Site:
    published = published_if_any(run.database)
    site = _read(run.settings, run.compute, published, force)
    verdict = guard(run, published, site.data, site.names, site.record.counts, force)
    return replace(site, record=site.record + verdict)


def read_site(settings: Settings, compute: Compute) -> Site:
    """Unguarded, but with the ratings read as a night would read them."""
    return _read(settings, compute, published_if_any(Database.of(settings)), force=False)


def _read(settings: Settings, compute: Compute, published: RunRow | None, force: bool) -> Site:
    _require_known_models(settings)
    precedent = precedent_in(published["counts"], published["notes"] or (), force) if published else None
    site = make_site(read_inputs(settings, _needs_times(settings)), settings, compute, precedent)
    pa.default_memory_pool().release_unused()
    return site


def make_site(
    inputs: Inputs, settings: Settings, compute: Compute, precedent: Precedent | None = None
) -> Site:
    read, config = inputs.row_counts(), settings.recommendations
    compute = replace(compute, memory_limit=spare_memory(sum(read.values()), compute.memory_limit))
    data, names, findings = build_dataset(inputs, settings, precedent)
    shelves, plan = tuple(make_shelves(data, names, inputs, settings)), make_plan(data, settings, compute)
    context = Context(History(data), compute, find_alike(data.words, compute), plan.pairs_users)
    if config.model != BLEND:
        require_usable("recommendations.model", config.model, context, settings)
    size = {
        "users": data.user_count,
        "items": data.item_count,
        "listable_items": int(data.listable.sum()),
        "ratings": data.ratings.nnz,
        "events": int(findings.counts["usable"]["events"]),
        "likes": int(data.liked.sum()),
    }
    findings.usable(users_with_a_list=count_users_with_a_list(data, config.allow_repeats))
    counts = {"read": read, "skipped": findings.skipped, "dataset": size, **findings.counts}
    return Site(settings, names, context, shelves, plan, Record(counts, (*findings.notes, *plan.notes)))


def require_usable(setting: str, name: str, context: Context, settings: Settings) -> None:
    if name not in MODELS:
        raise NightrecError(f"There is no model {name!r}. For {setting}, use: {', '.join(MODELS)}.")
    if obstacle := MODELS[name].obstacle(context, usual_configs(settings)[name]):
        raise NightrecError(f"{name} cannot be used: {obstacle}. Choose another {setting}.")


def _require_known_models(settings: Settings) -> None:
    if (main := settings.recommendations.model) not in (choices := [BLEND, *MODELS]):
        raise NightrecError(
            f"There is no model {main!r}. For recommendations.model, use: {', '.join(choices)}."
        )
    for shelf, config in settings.shelves.items():
        if config.model and config.model not in choices:
            raise NightrecError(
                f"shelves.{shelf}.model cannot be {config.model!r}. Use: {', '.join(choices)}."
            )
    for name in settings.recommendations.also_store:
        if name not in MODELS:
            raise NightrecError(f"recommendations.also_store cannot hold {name!r}. Use: {', '.join(MODELS)}.")


def _needs_times(settings: Settings) -> bool:
    """They are nearly half of the work of reading the ratings."""
    names = settings.recommendations.model, *settings.recommendations.also_store
    has_more = settings.evaluation.enabled or settings.related.relations or settings.shelves
    uses_times = any(name == BLEND or MODELS[name].uses_times for name in names)
    return bool(has_more or settings.experiment.name or uses_times)
