"""The stage that compares the models on held-out ratings, and learns the blend from them."""

from nightrec.pipeline.db.metrics import store_metrics
from nightrec.pipeline.evaluation.study import study
from nightrec.pipeline.models.registry import BLEND
from nightrec.pipeline.night.night import Night


def evaluate(night: Night) -> None:
    """The blend is learned even when evaluation is off; only the figures are then left out."""
    run, settings = night.run, night.run.settings
    if not settings.evaluation.enabled and settings.recommendations.model != BLEND:
        return
    found = study(night.models)
    night.recipe = found.recipe
    for sentence in found.notes:
        run.note(sentence)
    if settings.evaluation.enabled:
        store_metrics(run.database, run.id, found.figures)
