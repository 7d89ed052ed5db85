"""What is decided on held-out data, and then applied to all of it."""

from dataclasses import dataclass

from nightrec.pipeline.models.blend.model import signals_of
from nightrec.pipeline.models.model import Context
from nightrec.pipeline.models.registry import MODELS, Configs, usual_configs
from nightrec.pipeline.ranking.ranker import Ranker
from nightrec.pipeline.settings import Settings


@dataclass(frozen=True)
class Recipe:
    model: str
    configs: Configs
    members: tuple[str, ...]
    ranker: Ranker

    @classmethod
    def usual(cls, context: Context, settings: Settings) -> Recipe:
        """What holds until something is learned."""
        configs = usual_configs(settings)
        members = tuple(name for name, model in MODELS.items() if model.joins_blend(context, configs[name]))
        return cls(
            settings.recommendations.model, configs, members, Ranker.fixed(signals_of(members).values())
        )
