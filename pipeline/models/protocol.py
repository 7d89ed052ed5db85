"""What every model offers."""

from typing import Protocol

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.ranking.scores import Scores


class Model(Protocol):
    """Fitted when it is made. It is only read after that, from many threads, and it pickles for Dask."""

    @property
    def bytes_per_user(self) -> int:
        """About how much memory `scores` takes for each user, from which blocks are sized."""

    def scores(self, users: Indices) -> Scores: ...
