import numpy as np
import pytest
from conv import Conv2d


@pytest.fixture
def layer():
    return Conv2d(np.ones((3, 3, 1, 1)), np.zeros(1), 1, "SAME")


def test_backward_goes_by_the_last_input(layer):
    layer.forward(np.ones((1, 5, 5, 1)))
    out = layer.forward(np.ones((1, 3, 4, 1)))
    assert layer.backward(np.ones_like(out)).shape == (1, 3, 4, 1)


@pytest.mark.hidden
def test_the_gradient_agrees_with_a_small_change(layer):
    x = np.arange(12.0).reshape(1, 3, 4, 1)
    dx = layer.backward(np.ones_like(layer.forward(x)))
    nudged = x.copy()
    nudged[0, 0, 1, 0] += 1
    assert dx[0, 0, 1, 0] == pytest.approx(layer.forward(nudged).sum() - layer.forward(x).sum())
