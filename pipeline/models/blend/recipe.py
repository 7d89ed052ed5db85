"""What is decided on held-out data, and then applied to all of it."""

from dataclasses import dataclass, field

from nightrec.pipeline.models.blend.model import FixedWeights
from nightrec.pipeline.models.blend.ranker import Ranker
from nightrec.pipeline.models.registry import Configs


@dataclass(frozen=True)
class Recipe:
    model: str
    configs: Configs
    ranker: Ranker | FixedWeights = field(default_factory=FixedWeights)
