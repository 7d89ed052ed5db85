"""What a reason can say, and its wording."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.arrays import Indices, Mask
from pipeline.dataset.data import Names
from pipeline.dataset.features import Features


class Why(IntEnum):
    UNKNOWN = 0
    LIKED_ITEM = 1
    LIKES_FEATURE = 2
    LIKED_FEATURE_ONCE = 3
    FEATURES = 4
    SIMILAR_TASTE = 5
    TRENDING = 6
    POPULAR = 7


# A title or a feature follows the texts that end in a space.
WORDING = {
    Why.UNKNOWN: "Something new to try",
    Why.LIKED_ITEM: "Because you liked ",
    Why.LIKES_FEATURE: "You often like ",
    Why.LIKED_FEATURE_ONCE: "You have liked ",
    Why.FEATURES: "Its features fit your ratings",
    Why.SIMILAR_TASTE: "Chosen by people with similar taste",
    Why.TRENDING: "Popular lately",
    Why.POPULAR: "Popular",
}
_MEANS_NOTHING_ALONE = {"yes", "no", "true", "false", "none", "other", "unknown", "low", "medium", "high"}


class Reasons(NamedTuple):
    """One for each place of a block's lists. A cause is the item or the feature's outcome that is named."""

    kinds: Indices
    causes: Indices

    @classmethod
    def where(cls, holds: Mask, kind: Why, causes: Indices | int = 0) -> "Reasons":
        return cls((holds * kind).astype(np.int8), (holds * causes).astype(np.int32))

    def only(self, holds: Mask) -> "Reasons":
        return Reasons(self.kinds * holds, self.causes * holds)

    def otherwise(self, other: "Reasons") -> "Reasons":
        is_known = self.kinds != Why.UNKNOWN
        return Reasons(
            np.where(is_known, self.kinds, other.kinds), np.where(is_known, self.causes, other.causes)
        )


class Wording:
    def __init__(self, names: Names, features: Features) -> None:
        self._items = names.items
        phrases = pa.array([feature_phrase(*label) for label in features.labels], pa.string())
        parts = []
        for kind, text in WORDING.items():
            subjects = (
                names.titles if kind is Why.LIKED_ITEM else phrases if text.endswith(" ") else pa.array([""])
            )
            parts.append(pc.binary_join_element_wise(text, subjects, ""))
        self._texts = pa.concat_arrays(parts)
        self._first_text = np.cumsum([0, *map(len, parts)])

    def columns(self, reasons: Reasons, filled: Mask) -> dict[str, pa.Array]:
        kinds, causes = reasons.kinds[filled], reasons.causes[filled]
        return {
            "reason": self._texts.take(self._first_text[kinds] + causes),
            "because_item_id": self._items.take(pa.array(causes, mask=kinds != Why.LIKED_ITEM)),
        }


def feature_phrase(feature: str, value: str) -> str:
    """Such as "Sci-Fi", or "items with price 10 to 20"."""
    stands_alone = len(value) > 1 and value[0].isalpha() and value.lower() not in _MEANS_NOTHING_ALONE
    return value if stands_alone else f"items with {feature} {value}"
