import pytest
import torch
from conv import Conv2d

pytestmark = pytest.mark.forbid("torch.conv*", "nn.Conv*")


@pytest.mark.parametrize("padding", [0, 1])
def test_it_agrees_with_pytorch_in_double_precision(padding):
    torch.manual_seed(0)
    layer, x = Conv2d(2, 3, (3, 2), 2, padding).double(), torch.randn(1, 2, 5, 4).double()
    expected = torch.nn.functional.conv2d(x, layer.weight, layer.bias, 2, padding)
    torch.testing.assert_close(layer(x), expected)
