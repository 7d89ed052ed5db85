"""What is decided on held-out ratings, and then applied to all of them."""

from dataclasses import dataclass, field

from pipeline.blend.model import Blend, FixedWeights
from pipeline.blend.ranker import Ranker
from pipeline.blend.signals import Signals
from pipeline.models.ease import USUAL_DROPOUT
from pipeline.models.protocol import Model
from pipeline.models.registry import BLEND, Models
from pipeline.ranking.rules import Rules


@dataclass
class Recipe:
    model: str
    ease_dropout: float = USUAL_DROPOUT
    ranker: Ranker | FixedWeights = field(default_factory=FixedWeights)

    def fit(self, models: Models, rules: Rules) -> Model:
        models.ease_dropout = self.ease_dropout
        if self.model != BLEND:
            return models[self.model]
        return Blend(Signals(models), self.ranker, rules, models.settings.recommendations.top_k)
