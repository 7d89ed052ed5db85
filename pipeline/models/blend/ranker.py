"""A small neural network that learns how to weigh the signals of a user's candidates.

It is a linear score plus one hidden layer, fitted so that a softmax over each user's candidates puts its
weight on the ones that the user went on to like. Scoring is two matrix products.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nightrec.pipeline.arrays import Floats, Mask

_HIDDEN_UNITS = 32
# With fewer lists than this, a hidden layer only learns noise.
_LISTS_FOR_HIDDEN_LAYER = 400
_STEPS = 700
_LISTS_PER_STEP = 64
_LEARNING_RATE = 0.01
# Divided by the number of lists: the less there is to learn from, the smaller the weights stay.
_WEIGHT_DECAY = 10.0


class Examples(NamedTuple):
    """A row per user, and a column per candidate."""

    signals: Floats
    # False where a user has fewer candidates than there are columns.
    present: Mask
    liked: Mask

    @classmethod
    def join(cls, parts: "Iterable[Examples]") -> "Examples":
        return cls(*(np.concatenate(each) for each in zip(*parts, strict=True)))

    def take(self, rows: Mask) -> "Examples":
        return Examples(self.signals[rows], self.present[rows], self.liked[rows])


class Weights(NamedTuple):
    linear: Floats
    into_hidden: Floats
    bias: Floats
    out_of_hidden: Floats

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Each row's score, and its hidden units."""
        hidden = inputs @ self.into_hidden
        hidden += self.bias
        np.maximum(hidden, 0, out=hidden)
        return inputs @ self.linear + hidden @ self.out_of_hidden, hidden

    def gradient(self, inputs: Floats, present: Mask, targets: Floats) -> "Weights":
        """Of the mean over lists of −Σ target · log softmax(score)."""
        scores, hidden = self.forward(inputs)
        scores = np.where(present, scores.reshape(present.shape), -np.inf)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        expected = odds * (targets.sum(axis=1, keepdims=True) / odds.sum(axis=1, keepdims=True))
        errors = (expected - targets).ravel() / len(targets)
        passed = (hidden > 0) * errors[:, None]
        return Weights(
            linear=errors @ inputs,
            into_hidden=inputs.T @ passed * self.out_of_hidden,
            bias=passed.sum(axis=0) * self.out_of_hidden,
            out_of_hidden=errors @ hidden,
        )


class Ranker:
    def __init__(self, examples: Examples) -> None:
        """Every example must have a liked candidate."""
        seen = examples.signals[examples.present]
        self._mean = seen.mean(axis=0, dtype=np.float64).astype(np.float32)
        spread = seen.std(axis=0, dtype=np.float64)
        # A signal that never varied taught nothing, so it must not count once it does vary.
        self._scale = np.divide(1, spread, out=np.zeros_like(self._mean), where=spread > 1e-6)
        with threadpool_limits(1, "blas"):  # sums split among threads round differently
            self._weights = self._descend(examples)

    def scores(self, signals: Floats) -> Floats:
        scores, _ = self._weights.forward(self._inputs(signals).astype(np.float64))
        return scores.reshape(signals.shape[:-1])

    def _inputs(self, signals: Floats) -> Floats:
        inputs: Floats = (signals.reshape(-1, len(self._mean)) - self._mean) * self._scale
        return inputs

    def _descend(self, examples: Examples) -> Weights:
        """Adam, with a learning rate that falls to zero."""
        random = np.random.default_rng(0)
        lists, _, width = examples.signals.shape
        units = _HIDDEN_UNITS if lists >= _LISTS_FOR_HIDDEN_LAYER else 0
        start = (
            np.zeros(width),
            random.normal(0, width**-0.5, (width, units)),
            np.zeros(units),
            np.zeros(units),
        )
        weights = Weights(*(each.astype(np.float32) for each in start))
        means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
        # A user with many likes counts for more, but not in proportion.
        targets = examples.liked / np.sqrt(examples.liked.sum(axis=1, keepdims=True))
        targets = (targets / targets.sum(axis=1).mean()).astype(np.float32)
        for step in range(1, _STEPS + 1):
            batch = random.integers(lists, size=_LISTS_PER_STEP)
            gradient = weights.gradient(
                self._inputs(examples.signals[batch]), examples.present[batch], targets[batch]
            )
            rate = _LEARNING_RATE * (1 - step / _STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            for weight, slope, mean, square in zip(weights, gradient, means, squares, strict=True):
                slope += _WEIGHT_DECAY / lists * weight
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope * slope - square)
                weight -= rate * mean / (np.sqrt(square) + 1e-8)
        return weights
