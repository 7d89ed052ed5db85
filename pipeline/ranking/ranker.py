"""A small neural network that learns how to weigh the signals of a list's candidates.

It is a linear score plus one hidden layer, fitted so that a softmax over each list's candidates puts its
weight on the ones that were taken. It starts from given weights, and stays near them when examples are few.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Mask
from nightrec.pipeline.compute.blas import serial_blas
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.ranking.lists import Lists

# More units learn finer rules, and cost time for every candidate of every user.
_HIDDEN_UNITS = 32
# With fewer lists than these, the linear weights and the hidden layer would only learn noise.
LEAST_LISTS, _LISTS_FOR_HIDDEN_LAYER = 10, 400
# Passes over the examples, within these bounds on the steps. More fit the examples better, and cost time.
_EPOCHS, _STEPS = 10, (250, 600)
_LISTS_PER_STEP = 64
_LEARNING_RATE = 0.02
# Divided by the number of lists: the less there is to learn from, the nearer the weights stay to their start.
_WEIGHT_DECAY = 10.0
# Below this many lists the decay grows faster still: there are then about as many signals as examples.
_FEW_LISTS = 1000
_UNIT, _LARGEST = np.float32(1 / 1024), 31


class Examples(NamedTuple):
    """A row per list, and a column per candidate."""

    signals: Indices  # in multiples of `_UNIT`, which halves their memory
    # False where a list has fewer candidates than there are columns.
    present: Mask
    gains: Floats

    @classmethod
    def of(cls, present: Mask, signals: Floats, gains: Floats) -> Examples:
        return cls(
            np.rint(signals.clip(-_LARGEST, _LARGEST) / _UNIT).astype(np.int16),
            present,
            gains.astype(np.float32),
        )

    @classmethod
    def join(cls, parts: Iterable[Examples]) -> Examples:
        return cls(*(np.concatenate(each) for each in zip(*parts, strict=True)))


class Ranker(NamedTuple):
    linear: Floats
    into_hidden: Floats
    bias: Floats
    out_of_hidden: Floats

    @classmethod
    def fixed(cls, weights: Iterable[float]) -> Ranker:
        linear, nothing = np.fromiter(weights, np.float32), np.zeros(0, np.float32)
        return cls(linear, np.zeros((len(linear), 0), np.float32), nothing, nothing)

    @classmethod
    def mix(cls, shares: Sequence[float], rankers: Sequence[Ranker]) -> Ranker:
        """Its score is the weighted sum of theirs."""
        parts = [(np.float32(share), each) for share, each in zip(shares, rankers, strict=True) if share]
        return cls(
            np.sum([share * each.linear for share, each in parts], axis=0),
            np.hstack([each.into_hidden for _, each in parts]),
            np.hstack([each.bias for _, each in parts]),
            np.hstack([share * each.out_of_hidden for share, each in parts]),
        )

    def scores(self, signals: Floats) -> Floats:
        """NumPy multiplies list by list, so the rounding does not depend on the size of the block."""
        return self._forward(signals)[0]

    def rank(self, candidates: Lists, signals: Floats) -> Lists:
        return as_chances(candidates, self.scores(signals))

    def slopes(self, signals: Floats) -> Floats:
        """How much each candidate's score moves with each of its signals."""
        is_active = (self._forward(signals)[1] > 0).astype(np.float32)
        slopes: Floats = self.linear + is_active @ (self.into_hidden * self.out_of_hidden).T
        return slopes

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        hidden = inputs @ self.into_hidden
        _activate(hidden.reshape(inputs.size // len(self.linear), len(self.bias)), self.bias)
        return inputs @ self.linear + hidden @ self.out_of_hidden, hidden

    def gradient(self, inputs: Floats, present: Mask, targets: Floats) -> Ranker:
        """Of the mean over lists of −Σ target · log softmax(score). `inputs` has a row per candidate."""
        scores, hidden = self._forward(inputs)
        expected = _softmax(scores.reshape(present.shape), present) * targets.sum(axis=1, keepdims=True)
        errors = (expected - targets).ravel() / len(targets)
        out_of_hidden = errors @ hidden
        _pass_back(errors, hidden)
        return Ranker(
            linear=errors @ inputs,
            into_hidden=(hidden.T @ inputs).T * self.out_of_hidden,
            bias=np.ones_like(errors) @ hidden * self.out_of_hidden,
            out_of_hidden=out_of_hidden,
        )


@kernel
def _activate(hidden: Floats, bias: Floats) -> None:
    for row in range(len(hidden)):
        for unit in range(len(bias)):
            hidden[row, unit] = max(hidden[row, unit] + bias[unit], np.float32(0))


@kernel
def _pass_back(errors: Floats, hidden: Floats) -> None:
    """Replace each active unit's output with its row's error."""
    for row, error in enumerate(errors):
        for unit in range(hidden.shape[1]):
            hidden[row, unit] = error * np.float32(hidden[row, unit] > 0)


def as_chances(candidates: Lists, scores: Floats) -> Lists:
    """Each candidate's chance of being the one of its list that is taken next."""
    return candidates._replace(scores=_softmax(scores.astype(np.float64), candidates.filled))


def _softmax(scores: Floats, present: Mask) -> Floats:
    scores = np.where(present, scores, -np.inf)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True, initial=-1e30))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True).clip(1)
    return shares


def fit_ranker(examples: Examples, start: Ranker, rows: Mask | None = None) -> Ranker:
    """From these rows, each of which must have a gain. `start` must be linear."""
    with serial_blas():  # sums split among threads round differently
        return _descend(
            examples, start, np.arange(len(examples.gains)) if rows is None else np.flatnonzero(rows)
        )


def _descend(examples: Examples, start: Ranker, rows: Indices) -> Ranker:
    """By Adam, at a rate that falls to zero."""
    lists, width = len(rows), len(start.linear)
    if lists < LEAST_LISTS:
        return start
    some = rows[:: 1 + lists // 1000]
    seen = examples.signals[some][examples.present[some]] * _UNIT
    mean, spread = seen.mean(axis=0, dtype=np.float64).astype(np.float32), seen.std(axis=0, dtype=np.float64)
    # A signal that hardly varied taught next to nothing, so it must not count much once it does vary.
    scale = np.where(spread > 1e-6, 1 / spread.clip(0.1), 0).astype(np.float32)
    random, units = np.random.default_rng(0), _HIDDEN_UNITS * (lists >= _LISTS_FOR_HIDDEN_LAYER)
    prior = Ranker(
        start.linear / np.where(scale > 0, scale, np.inf),
        *(np.zeros(shape, np.float32) for shape in ((width, units), units, units)),
    )
    weights = Ranker(*(each.astype(np.float32) for each in prior))
    weights.into_hidden[:] = random.normal(0, width**-0.5, (width, units))
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    # A list with many gains counts for more, but not in proportion.
    targets = examples.gains / np.sqrt(examples.gains.sum(axis=1, keepdims=True).clip(1))
    targets /= targets[rows].sum(axis=1).mean()
    decay = _WEIGHT_DECAY / lists * max(1, _FEW_LISTS / lists) ** 0.5
    steps = int(np.clip(_EPOCHS * lists / _LISTS_PER_STEP, *_STEPS))
    factors, offsets = (np.tile(each, examples.gains.shape[1]) for each in (scale * _UNIT, mean * scale))
    size = min(lists, _LISTS_PER_STEP)
    turns = np.concatenate([random.permutation(rows) for _ in range(-(-steps * size // lists))])
    for step, batch in enumerate(turns[: steps * size].reshape(steps, size), start=1):
        inputs = examples.signals[batch].reshape(len(batch), -1).astype(np.float32)
        inputs *= factors
        inputs -= offsets
        gradient = weights.gradient(inputs.reshape(-1, width), examples.present[batch], targets[batch])
        rate = _LEARNING_RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for weight, origin, slope, average, square in zip(
            weights, prior, gradient, means, squares, strict=True
        ):
            slope += decay * (weight - origin)
            average += 0.1 * (slope - average)
            square += 0.01 * (slope * slope - square)
            weight -= rate * average / (np.sqrt(square) + 1e-8)
    into_hidden = weights.into_hidden * scale[:, None]
    linear = np.where(scale > 0, weights.linear * scale, start.linear)
    return Ranker(linear, into_hidden, weights.bias - mean @ into_hidden, weights.out_of_hidden)
