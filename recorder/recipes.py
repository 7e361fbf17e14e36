"""Which families of cases are recorded from which framework."""

from collections.abc import Sequence
from dataclasses import dataclass

from recorder import adapters as run
from recorder.adapters import Runner


@dataclass(frozen=True)
class Recipe:
    """A family of cases. `padding` is a name, "even" or "uneven" (explicit), or a pad mode."""

    framework: str
    op: str
    padding: str
    count: int
    call: Runner
    flavours: str = "plain"  # used in turn; join several in one case with "+"
    ranks: Sequence[int] = (1, 2, 3)


CONV = "plain dilated big_stride groups depthwise"
PADDED_CONV = CONV + " big_kernel dilated+big_kernel"
POOL = "plain negative big_stride negative+big_kernel"
# TensorFlow's 3-D SAME ops shift their windows when the stride is well above the kernel size.
# geometry.csv records that (conv3d, max_pool3d), so their value cases leave out big strides.
TF_POOL = "plain negative negative+big_kernel plain"
RECIPES = (
    Recipe("tf", "conv", "SAME", 18, run.tf_conv, "plain big_kernel plain plain"),
    Recipe("tf", "conv", "SAME", 6, run.tf_conv, "big_stride", (1, 2)),
    Recipe("tf", "conv", "SAME", 12, run.tf_conv, "dilated groups dilated+big_kernel", (1, 2)),
    Recipe("tf", "conv", "VALID", 6, run.tf_conv, "plain big_stride"),
    Recipe("tf", "conv", "VALID", 6, run.tf_conv, "dilated groups depthwise", (1, 2)),
    Recipe("tf", "conv", "SAME", 4, run.tf_depthwise, "depthwise+one_stride", (2,)),
    Recipe("tf", "conv", "uneven", 6, run.tf_conv, "plain dilated big_stride", (2,)),
    Recipe("jax", "conv", "SAME", 14, run.jax_conv, PADDED_CONV),
    Recipe("jax", "conv", "SAME_LOWER", 14, run.jax_conv, PADDED_CONV),
    Recipe("jax", "conv", "VALID", 5, run.jax_conv, CONV),
    Recipe("jax", "conv", "uneven", 10, run.jax_conv, CONV),
    Recipe("torch", "conv", "SAME", 8, run.torch_conv,
           "unstrided unstrided+dilated unstrided+groups unstrided+big_kernel"),
    Recipe("torch", "conv", "even", 10, run.torch_conv, CONV),
    Recipe("onnxruntime", "conv", "SAME", 4, run.ort_conv, "plain big_kernel groups depthwise"),
    Recipe("onnxruntime", "conv", "SAME_LOWER", 4, run.ort_conv,
           "plain big_kernel groups depthwise"),
    Recipe("onnxruntime", "conv", "uneven", 5, run.ort_conv, CONV),
    Recipe("keras", "conv", "CAUSAL", 12, run.keras_conv,
           "plain unstrided+dilated big_stride big_kernel groups unstrided+dilated", (1,)),
    Recipe("tf", "max_pool", "SAME", 12, run.tf_max_pool, TF_POOL),
    Recipe("tf", "max_pool", "SAME", 4, run.tf_max_pool, "big_stride", (1, 2)),
    Recipe("tf", "max_pool", "VALID", 6, run.tf_max_pool, "plain negative+big_stride"),
    Recipe("jax", "max_pool", "SAME_LOWER", 4, run.jax_max_pool, POOL),
    Recipe("jax", "max_pool", "uneven", 4, run.jax_max_pool, "negative plain"),
    Recipe("jax", "max_pool", "SAME", 3, run.jax_max_pool, "negative+dilated"),
    Recipe("torch", "max_pool", "even", 15, run.torch_max_pool,
           "negative ceil negative+ceil ceil+big_stride ceil+dilated"),
    Recipe("onnxruntime", "max_pool", "SAME_LOWER", 4, run.ort_max_pool, "plain negative"),
    Recipe("tf", "avg_pool", "SAME", 12, run.tf_avg_pool, TF_POOL),
    Recipe("tf", "avg_pool", "SAME", 4, run.tf_avg_pool, "big_stride", (1, 2)),
    Recipe("tf", "avg_pool", "VALID", 4, run.tf_avg_pool, "plain big_stride"),
    Recipe("torch", "avg_pool", "even", 20, run.torch_avg_pool,
           "plain include ceil ceil+include ceil+include+big_stride"),
    Recipe("onnxruntime", "avg_pool", "SAME_LOWER", 4, run.ort_avg_pool, "plain include"),
    Recipe("onnxruntime", "avg_pool", "uneven", 4, run.ort_avg_pool, "plain include"),
    Recipe("tf", "conv_transpose", "SAME", 16, run.tf_conv_transpose, "plain big_stride"),
    Recipe("tf", "conv_transpose", "VALID", 10, run.tf_conv_transpose, "plain big_stride"),
    Recipe("torch", "conv_transpose", "even", 16, run.torch_conv_transpose,
           "plain dilated big_stride plain"),
    *(Recipe("numpy", "pad", mode, 4, run.numpy_pad, "plain wide")
      for mode in ("zeros", "reflect", "symmetric", "replicate", "circular")),
    *(Recipe("tf", "pad", mode, 3, run.tf_pad) for mode in ("zeros", "reflect", "symmetric")),
    *(Recipe("torch", "pad", mode, 3, run.torch_pad)
      for mode in ("reflect", "replicate", "circular")),
    *(recipe for op in ("conv_grad_x", "conv_grad_w") for recipe in (
        Recipe("tf", op, "SAME", 8, run.tf_conv, "plain big_stride big_kernel plain"),
        Recipe("tf", op, "VALID", 4, run.tf_conv, "plain big_stride"),
        Recipe("jax", op, "SAME", 4, run.jax_conv, "dilated groups depthwise dilated+groups"),
        Recipe("jax", op, "SAME_LOWER", 3, run.jax_conv, CONV),
        Recipe("jax", op, "uneven", 3, run.jax_conv, CONV),
        Recipe("torch", op, "even", 5, run.torch_conv, CONV),
    )),
    Recipe("tf", "max_pool_grad", "SAME", 6, run.tf_max_pool, TF_POOL),
    Recipe("tf", "max_pool_grad", "SAME", 2, run.tf_max_pool, "big_stride", (1, 2)),
    Recipe("tf", "max_pool_grad", "VALID", 3, run.tf_max_pool),
    Recipe("torch", "max_pool_grad", "even", 6, run.torch_max_pool, "negative ceil"),
    Recipe("tf", "avg_pool_grad", "SAME", 6, run.tf_avg_pool, TF_POOL),
    Recipe("tf", "avg_pool_grad", "SAME", 2, run.tf_avg_pool, "big_stride", (1, 2)),
    Recipe("tf", "avg_pool_grad", "VALID", 3, run.tf_avg_pool),
    Recipe("torch", "avg_pool_grad", "even", 8, run.torch_avg_pool,
           "plain include ceil ceil+include"),
)  # fmt: skip
