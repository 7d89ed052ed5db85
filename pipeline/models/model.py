"""What every model is given, and what it offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.ranking.candidates import union
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.request import SPARES, Request
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import Scores
from nightrec.pipeline.reasons.wording import SIMILAR_TASTE, Reasons
from nightrec.pipeline.settings import Settings


@dataclass(frozen=True)
class Context:
    history: History
    compute: Compute
    # Items × items, by their text and features. No event has a part in it, so all splits share it.
    alike: csr_array
    pairs_users: bool = True
    # By kNN model, neighbours that were found already. This saves a second pass over all pairs.
    neighbors: Mapping[str, csr_array] = field(default_factory=dict)
    fitted: Mapping[str, Model] = field(default_factory=dict)


class Model(ABC):
    """Fitted when it is made. It is only read after that, from many threads, and it pickles for Dask."""

    # Its turns at nominating the blend's candidates.
    nominations: ClassVar[int] = 0
    # What `describe` tells the blend's ranker, with weights for when there is too little to learn from.
    signals: ClassVar[Mapping[str, float]] = {}
    # Signals are scores, to be compared among a user's candidates, unless they mean the same for everyone.
    absolute_signals: ClassVar[bool] = False
    # The models that it finds in `Context.fitted`.
    needs: ClassVar[tuple[str, ...]] = ()
    # False if it lists only a special few items, and so cannot take the blend's place.
    fills_lists: ClassVar[bool] = True
    uses_times: ClassVar[bool] = True
    # About how much memory `scores` takes, from which blocks are sized.
    bytes_per_user = 0

    @abstractmethod
    def __init__(self, context: Context, config: Any) -> None: ...

    @classmethod
    def configs(cls, settings: Settings) -> Sequence[Any]:
        """The usual one first. Of several, held-out data picks the best each night."""
        return [None]

    @classmethod
    def variants(cls, context: Context, configs: Sequence[Any]) -> Iterator[Self]:
        """A model for each config. Override it where they can share work."""
        return (cls(context, config) for config in configs)

    @classmethod
    def obstacle(cls, context: Context, config: Any) -> str | None:
        """Why the model cannot be used on this data, if it cannot."""
        return None

    @classmethod
    def joins_blend(cls, context: Context, config: Any) -> bool:
        return bool(cls.signals) and not cls.obstacle(context, config)

    @abstractmethod
    def scores(self, users: Indices) -> Scores: ...

    def describe(self, scores: Any, candidates: Lists) -> Sequence[Floats]:
        """A value for each of `signals` and each candidate."""
        return [scores.at(candidates.items)]

    def reasons(self, scores: Any, lists: Lists) -> Reasons:
        """Only what is true of a row: the blend also asks about items that other models put there."""
        return Reasons.where(lists.filled & (scores.at(lists.items) > 0), SIMILAR_TASTE)

    def rules_for_own_list(self, rules: Rules) -> Rules:
        return rules

    def for_visitors(self, likes: Floats) -> Floats | None:
        """From each item's likes, the scores for a visitor's shelf, if best-sellers are wrong there."""
        return None

    def own_lists(self, users: Indices, length: int, rules: Rules) -> Lists:
        return self.scores(users).best(length, self.rules_for_own_list(rules))

    def own_reasons(self, scores: Any, lists: Lists) -> Reasons:
        """For lists that it made alone."""
        return self.reasons(scores, lists)

    def lists(self, users: Indices, requests: Sequence[Request]) -> list[tuple[Lists, Reasons]]:
        scores, found = self.scores(users), []
        for request in requests:
            request = request._replace(rules=self.rules_for_own_list(request.rules))
            if request.boosts is None:
                lists = scores.best(request.length, request.rules)
            else:
                bands = [scores.best(SPARES * request.length, rules) for rules in request.bands]
                lists = request.choose(union(bands, len(request.boosts)))
            found.append((lists, self.own_reasons(scores, lists)))
        return found


def without_text(context: Context) -> str | None:
    return None if context.alike.nnz else "the items have no text or features in common"
