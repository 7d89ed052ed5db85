"""`nightrec evaluate`."""

from nightrec.flows.cli.terminal import ConfigOption, Format, FormatOption, print_rows, remark
from nightrec.pipeline.errors import NightrecError


def evaluate(output: FormatOption = Format.TABLE, config: ConfigOption = None) -> None:
    """Compare the models on held-out ratings. Nothing is written."""
    from nightrec.pipeline.compute.blocks import Compute
    from nightrec.pipeline.dataset.build import build_dataset
    from nightrec.pipeline.db.snapshot import read_inputs
    from nightrec.pipeline.evaluation.metrics import METRICS
    from nightrec.pipeline.evaluation.study import study
    from nightrec.pipeline.models.registry import Models
    from nightrec.pipeline.night.plan import make_plan
    from nightrec.pipeline.settings import load_settings

    settings = load_settings(config)
    data, _, findings = build_dataset(read_inputs(settings), settings.ratings)
    compute = Compute.of(settings.compute)
    remark(f"Fitting every model on part of {data.ratings.nnz:,} ratings…", "dim")
    found = study(
        Models(data, settings, compute, make_plan(data, settings, compute).pairs_users), every_measure=True
    )
    if not found.figures:
        raise NightrecError("There are too few likes to hold any out. Load more ratings, and try again.")
    for sentence in (*findings.notes, *found.notes):
        remark(sentence)
    baseline = found.figures["popular"]["ndcg"]
    rows = [
        {"model": model, **figures, "vs_popular": figures["ndcg"] / baseline if baseline else None}
        for model, figures in found.figures.items()
    ]
    rows.sort(key=lambda row: -found.figures[str(row["model"])]["ndcg"])
    print_rows(["model", *METRICS, "vs_popular"], rows, output, f"Lists of {settings.recommendations.top_k}")
