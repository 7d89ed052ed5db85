"""What may not be in a list."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Indices, Mask, Ragged
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.errors import NightrecError


class Rules(NamedTuple):
    listable: Mask
    # Per user, the items that they must not be shown.
    rated: Ragged
    excluded: Ragged
    # Per item, its feature values that are capped; and how many items with each a list may hold.
    capped_values: Ragged
    caps: Indices
    # Per item, its values of some feature; and per user, the one that all listed items must have, if any do.
    values: Ragged = Ragged(np.zeros(1, np.uint32), np.zeros(0, np.uint32))
    wanted: Indices = np.zeros(0, np.int32)

    @classmethod
    def of(
        cls,
        data: Dataset,
        max_per_feature: Mapping[str, int] | None = None,
        allow_repeats: bool = False,
        section: str = "recommendations",
    ) -> Rules:
        limits = {name.lower(): cap for name, cap in (max_per_feature or {}).items()}
        features = [name.lower() for name in data.features.feature_of_set_column]
        if unknown := sorted(set(limits) - set(features)):
            raise NightrecError(
                f"{section}.max_per_feature names {unknown[0]!r}, which no item has. "
                f"The features are: {', '.join(sorted(set(features))[:20]) or 'none'}."
            )
        capped = [column for column, feature in enumerate(features) if feature in limits]
        return cls(
            listable=data.listable,
            # What a user disliked stays out, even when repeats are allowed.
            rated=Ragged.of(data.dislikes if allow_repeats else data.ratings),
            excluded=Ragged.of(data.exclusions),
            capped_values=Ragged.of(data.features.sets[:, capped]),
            caps=np.array([limits[features[column]] for column in capped], np.int64),
        )

    @classmethod
    def for_items(cls, listable: Mask) -> Rules:
        """For lists that belong to items: none holds its own item."""
        count, own = len(listable), np.arange(len(listable) + 1, dtype=np.uint32)
        return cls(
            listable, Ragged(own, own[:-1]), cls.nobodys(count), cls.nobodys(count), np.zeros(0, np.int64)
        )

    @staticmethod
    def nobodys(count: int) -> Ragged:
        return Ragged(np.zeros(count + 1, np.uint32), np.zeros(0, np.uint32))

    def without(self, items: Mask) -> Rules:
        return self._replace(listable=self.listable & ~items)
