"""Items that nobody has rated yet, by the features that they share with what a user liked."""

from typing import ClassVar

from scipy.sparse import csr_array

from nightrec.pipeline.models.model import Context, LinkModel, without_features
from nightrec.pipeline.similarity.engine import AllPairs, Search

_NEIGHBORS = 20


class NewItems(LinkModel):
    nominations = 5
    signals: ClassVar = {"new_items": 0.1}

    def __init__(self, context: Context, config: None) -> None:
        history, data = context.history, context.history.data
        links = csr_array((data.item_count, data.item_count))
        if (is_new := data.listable & (history.item_sizes == 0)).any():
            links = AllPairs(data.features.sets, [Search("jaccard", _NEIGHBORS)], is_new).matrix(
                context.compute
            )
        super().__init__(history, data.likes, links)

    @classmethod
    def obstacle(cls, context: Context, config: None) -> str | None:
        return without_features(context)
