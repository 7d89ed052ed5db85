"""`nightrec evaluate`."""

from typing import Any

from nightrec.flows.cli.terminal import ConfigOption, Format, FormatOption, print_rows, remark


def evaluate(output: FormatOption = Format.TABLE, config: ConfigOption = None) -> None:
    """Compare the models on held-out ratings and events. Nothing is written."""
    from nightrec.flows import api
    from nightrec.pipeline.settings import load_settings

    settings = load_settings(config)
    remark("Fitting every model on part of the data…", "dim")
    found = api.evaluate(settings)
    for sentence in found.notes:
        remark(sentence)
    baseline = found.metrics["popular"]["ndcg"]
    rows: list[dict[str, Any]] = [
        {"model": model, **figures, "vs_popular": figures["ndcg"] / baseline if baseline else None}
        for model, figures in found.metrics.items()
    ]
    print_rows(list(rows[0]), rows, output, f"Lists of {settings.recommendations.top_k}")
