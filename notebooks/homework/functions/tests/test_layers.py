import numpy as np
import pytest

from layers import conv_forward


@pytest.mark.points(0.5)
@pytest.mark.parametrize("pad", [0, 1])
def test_the_input_is_left_as_it_was(pad):
    x = np.ones((1, 1, 3, 3))
    out, _cache = conv_forward(x, np.ones((1, 1, 2, 2)), np.zeros(1), {"stride": 1, "pad": pad})
    assert out.shape == (1, 1, 2 + 2 * pad, 2 + 2 * pad)
    assert np.array_equal(x, np.ones((1, 1, 3, 3)))


@pytest.mark.points(0.5)
@pytest.mark.hidden
def test_a_window_of_padding_gives_the_bias():
    x, w, b = np.ones((1, 1, 2, 2)), np.ones((1, 1, 2, 2)), np.array([0.25])
    assert conv_forward(x, w, b, {"stride": 3, "pad": 2})[0][0, 0, 0, 0] == 0.25
