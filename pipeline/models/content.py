"""Items whose text and features are like those of what a user liked."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged, with_values
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.models.links import LinkModel, link_signals
from nightrec.pipeline.models.model import Context, without_text
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.reasons.causes import by_features, by_likeness
from nightrec.pipeline.reasons.wording import Reasons

# In the user's occasions.
_HALF_LIFE = 6


class Content(LinkModel):
    nominations = 25
    signals: ClassVar = link_signals("content", 0.3) | {"word_match": 0.3}

    def __init__(self, context: Context, config: None) -> None:
        history, self._features, self._words = (
            context.history,
            context.history.data.features,
            context.history.data.words,
        )
        # Squared, or many faint likenesses would outweigh a close one.
        links = with_values(context.alike, context.alike.data**2)
        super().__init__(history, history.lately(_HALF_LIFE), links)
        self._alike = context.alike if history.data.has_text else csr_array(links.shape)

    @classmethod
    def obstacle(cls, context: Context, config: None) -> str | None:
        return without_text(context)

    def describe(self, scores: ProductScores, candidates: Lists) -> Sequence[Floats]:
        own, words = scores.left, self._words
        match = _match(
            Ragged.of(own), own.data, Ragged.of(words), words.data, candidates.items, words.shape[1]
        )
        return [*super().describe(scores, candidates), match]

    def reasons(self, scores: ProductScores, lists: Lists) -> Reasons:
        return by_likeness(self._alike, self._history.likes, lists).otherwise(
            by_features(self._features, self._history.likes, lists)
        )


@kernel
def _match(
    own: Ragged, strengths: Floats, words: Ragged, weights: Floats, items: Indices, width: int
) -> Floats:
    """The dot product of each candidate's words with the sum of those of the user's items."""
    dots, taste = np.zeros(items.shape, np.float32), np.zeros(width, np.float32)
    for row in range(len(items)):
        for entry in range(own.starts[row], own.starts[row + 1]):
            for word in range(words.starts[own.members[entry]], words.starts[own.members[entry] + 1]):
                taste[words.members[word]] += strengths[entry] * weights[word]
        for place, item in enumerate(items[row]):
            total = 0.0
            for word in range(words.starts[item], words.starts[item + 1]):
                total += weights[word] * taste[words.members[word]]
            dots[row, place] = total
        for source in own.members[own.starts[row] : own.starts[row + 1]]:
            for word in range(words.starts[source], words.starts[source + 1]):
                taste[words.members[word]] = 0
    return dots
