"""What a reason says. A model may use the common ones here, or bring its own."""

import re
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightrec.pipeline.arrays import Indices, Mask
from nightrec.pipeline.dataset.data import Dataset, Names


class Subject(Enum):
    NOTHING = auto()
    ITEM = auto()
    FEATURE = auto()


class Reason(NamedTuple):
    """Its subject's name follows the text."""

    text: str
    subject: Subject = Subject.NOTHING


UNKNOWN = Reason("Something new to try")
SIMILAR_TASTE = Reason("Chosen by people with similar taste")

# Features whose values read well without the feature's name.
_SPEAKS_FOR_ITSELF = re.compile(r"(genre|category|department|cuisine|tag|topic|brand|author|artist)s?$", re.I)


class Reasons(NamedTuple):
    """For each place of some lists: which of the `options` holds, and the item or outcome that it names."""

    options: tuple[Reason, ...]  # the first is UNKNOWN
    chosen: Indices
    causes: Indices

    @classmethod
    def where(cls, holds: Mask, reason: Reason, causes: Indices | int = 0) -> Reasons:
        return cls((UNKNOWN, reason), holds.astype(np.int16), (holds * causes).astype(np.int32))

    def only(self, holds: Mask) -> Reasons:
        return Reasons(self.options, self.chosen * holds, self.causes * holds)

    def otherwise(self, other: Reasons) -> Reasons:
        is_open = (self.chosen == 0) & (other.chosen > 0)
        chosen = np.where(is_open, other.chosen + len(self.options) - 1, self.chosen)
        return Reasons(self.options + other.options[1:], chosen, np.where(is_open, other.causes, self.causes))

    def names(self, subject: Subject) -> Mask:
        mask: Mask = np.array([reason.subject is subject for reason in self.options])[self.chosen]
        return mask


class Wording:
    def __init__(self, names: Names, data: Dataset) -> None:
        self._items = names.items
        phrases = pa.array([feature_phrase(*label) for label in data.features.labels], pa.string())
        self._subjects = pa.concat_arrays([pa.array([""]), names.titles, phrases])
        self._first = {Subject.NOTHING: 0, Subject.ITEM: 1, Subject.FEATURE: 1 + len(names.titles)}

    def columns(self, reasons: Reasons, filled: Mask) -> dict[str, pa.Array]:
        chosen, causes = reasons.chosen[filled], reasons.causes[filled]
        texts = pa.array([reason.text for reason in reasons.options]).take(chosen)
        subjects = np.array([self._first[reason.subject] for reason in reasons.options])[chosen] + causes
        return {
            "reason": pc.binary_join_element_wise(texts, self._subjects.take(subjects), ""),
            "because_item_id": self._items.take(pa.array(causes, mask=~reasons.names(Subject.ITEM)[filled])),
        }


def feature_phrase(feature: str, value: str) -> str:
    """Such as "Sci-Fi", or "items whose colour is red"."""
    stands_alone = _SPEAKS_FOR_ITSELF.search(feature) and len(value) > 1 and value[0].isalpha()
    return value if stands_alone else f"items whose {feature.replace('_', ' ')} is {value}"
