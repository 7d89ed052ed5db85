import numpy as np
import pytest
from scipy.special import log_softmax

from nightrec.pipeline.models.blend.ranker import Examples, Ranker, Weights


def test_the_gradient_is_the_slope_of_the_loss():
    random = np.random.default_rng(0)
    inputs, present = random.normal(size=(4 * 6, 3)), np.arange(6) < np.array([[6], [2], [4], [6]])
    targets = random.random((4, 6)) * present
    weights = Weights(*(random.normal(size=shape) for shape in (3, (3, 5), 5, 5)))

    def loss():
        scores = np.where(present, weights.forward(inputs)[0].reshape(4, 6), -1e9)
        return -(targets * log_softmax(scores, axis=1)).sum() / 4

    for weight, slopes in zip(weights, weights.gradient(inputs, present, targets), strict=True):
        for place in np.ndindex(weight.shape):
            before = loss()
            weight[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slopes[place], abs=1e-4)
            weight[place] -= 1e-7


def test_it_learns_which_signal_to_trust_for_which_user():
    signals = np.random.default_rng(0).normal(size=(1500, 10, 3)).astype(np.float32)
    signals[:, :, 2] = np.arange(1500)[:, None] % 2
    best = np.where(signals[:, :, 2] > 0, signals[:, :, 0], signals[:, :, 1]).argmax(axis=1)
    examples = Examples(signals, np.ones((1500, 10), bool), np.arange(10) == best[:, None])
    ranker = Ranker(examples.take(np.arange(1500) < 1000))
    assert (ranker.scores(signals[1000:]).argmax(axis=1) == best[1000:]).mean() > 0.85
