import numpy as np
import pytest
from scipy.special import log_softmax

from nightrec.pipeline.ranking.ranker import Examples, Ranker, fit_ranker


def test_the_gradient_is_the_slope_of_the_loss():
    random = np.random.default_rng(0)
    inputs, present = random.normal(size=(4 * 6, 3)), np.arange(6) < np.array([[6], [2], [4], [6]])
    targets = random.random((4, 6)) * present
    weights = Ranker(*(random.normal(size=shape) for shape in (3, (3, 5), 5, 5)))

    def loss():
        scores = np.where(present, weights.scores(inputs).reshape(4, 6), -1e9)
        return -(targets * log_softmax(scores, axis=1)).sum() / 4

    for weight, slopes in zip(weights, weights.gradient(inputs, present, targets), strict=True):
        for place in np.ndindex(weight.shape):
            before = loss()
            weight[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slopes[place], abs=1e-4)
            weight[place] -= 1e-7


def test_it_learns_which_signal_to_trust_for_which_user():
    signals = np.random.default_rng(0).normal(size=(4500, 10, 3)).astype(np.float32)
    signals[:, :, 2] = np.arange(4500)[:, None] % 2
    best = np.where(signals[:, :, 2] > 0, signals[:, :, 0], signals[:, :, 1]).argmax(axis=1)
    examples = Examples.of(np.ones((4500, 10), bool), signals, np.arange(10) == best[:, None])
    ranker = fit_ranker(examples, Ranker.fixed([0, 0, 0]), np.arange(4500) < 4000)
    assert (ranker.scores(signals[4000:]).argmax(axis=1) == best[4000:]).mean() > 0.85


def test_a_mix_scores_the_weighted_sum():
    random = np.random.default_rng(0)
    network = Ranker(*(random.normal(size=shape) for shape in (3, (3, 5), 5, 5)))
    line, signals = Ranker.fixed([1, 2, 3]), random.normal(size=(4, 6, 3))
    expected = 0.25 * network.scores(signals) + 0.75 * line.scores(signals)
    np.testing.assert_allclose(Ranker.mix((0.25, 0.75), (network, line)).scores(signals), expected, atol=1e-6)
