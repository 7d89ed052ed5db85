"""`nightrec evaluate`."""

from nightrec.flows.cli.terminal import ConfigOption, Format, FormatOption, print_rows, remark
from nightrec.pipeline.errors import NightrecError


def evaluate(output: FormatOption = Format.TABLE, config: ConfigOption = None) -> None:
    """Compare the models on held-out ratings. Nothing is written."""
    from nightrec.pipeline.compute.blocks import Compute
    from nightrec.pipeline.evaluation.metrics import METRICS
    from nightrec.pipeline.night import evaluation
    from nightrec.pipeline.night.site import read_site
    from nightrec.pipeline.settings import load_settings

    settings = load_settings(config)
    settings = settings.model_copy(
        update={"evaluation": settings.evaluation.model_copy(update={"enabled": True})}
    )
    site = read_site(settings, Compute.of(settings))
    remark(f"Fitting every model on part of {site.data.ratings.nnz:,} ratings…", "dim")
    found = evaluation.evaluate(site, evaluation.learn(site), every_measure=True)
    if not found.figures:
        raise NightrecError("There are too few likes to hold any out. Load more ratings, and try again.")
    for sentence in (site.record + found.record).notes:
        remark(sentence)
    baseline = found.figures["popular"]["ndcg"]
    rows = [
        {"model": model, **figures, "vs_popular": figures["ndcg"] / baseline if baseline else None}
        for model, figures in found.figures.items()
    ]
    rows.sort(key=lambda row: -found.figures[str(row["model"])]["ndcg"])
    print_rows(["model", *METRICS, "vs_popular"], rows, output, f"Lists of {settings.recommendations.top_k}")
