"""What a reason can say, and its wording."""

import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.arrays import Indices, Mask
from nightrec.pipeline.dataset.data import Dataset, Names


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
# Nobody said that they liked what they only bought or played.
_WORDING_OF_PURCHASES = {
    Why.LIKED_ITEM: "Because you chose ",
    Why.LIKES_FEATURE: "You often choose ",
    Why.LIKED_FEATURE_ONCE: "You have chosen ",
}
# Features whose values read well without the feature's name.
_SPEAKS_FOR_ITSELF = re.compile(r"(genre|category|department|cuisine|tag|topic|brand|author|artist)s?$", re.I)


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
    def __init__(self, names: Names, data: Dataset) -> None:
        self._items = names.items
        phrases = pa.array([feature_phrase(*label) for label in data.features.labels], pa.string())
        parts = []
        for kind, text in (WORDING if data.has_values else WORDING | _WORDING_OF_PURCHASES).items():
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
    """Such as "Sci-Fi", or "items whose price is 10 to 20"."""
    stands_alone = _SPEAKS_FOR_ITSELF.search(feature) and len(value) > 1 and value[0].isalpha()
    return value if stands_alone else f"items whose {feature.replace('_', ' ')} is {value}"
