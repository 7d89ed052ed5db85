"""What is decided on held-out ratings, and then applied to all of them."""

from dataclasses import dataclass, field

from nightrec.pipeline.blend.model import Blend, FixedWeights
from nightrec.pipeline.blend.ranker import Ranker
from nightrec.pipeline.blend.signals import Signals
from nightrec.pipeline.models.ease import USUAL_DROPOUT
from nightrec.pipeline.models.protocol import Model
from nightrec.pipeline.models.registry import BLEND, Models
from nightrec.pipeline.ranking.rules import Rules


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
