"""Check that a kernel suits its input. If it does not, say which of the two is laid out wrongly."""

from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from padlib.arrays.arguments import Array, as_array
from padlib.arrays.layouts import Layout
from padlib.errors import PaddingError, whole

LAST, FIRST = Layout.CHANNELS_LAST, Layout.CHANNELS_FIRST


def read_kernel(
    x: Array, w: ArrayLike, layout: Layout, groups: int, is_transposed: bool = False
) -> Array:
    """`w` in padlib's order. `x` and `w` come as the caller has them."""
    w = as_array("w", w)
    if x.ndim != w.ndim:
        cure = {
            (3, 4): "A single colour picture needs a batch axis: x[None].",
            (3, 2): "For each channel of a colour picture, pass x[..., c]; for a batch of grey "
            "ones, x[..., None] and w[..., None, None].",
        }.get((x.ndim, w.ndim), "")
        raise PaddingError(
            f"x has shape {x.shape} and w has shape {w.shape}, but they need as many axes each: "
            f"two signals, two images, or a batch and a kernel with channels. {cure}".strip()
        )
    pair = _Pair(x, w, whole("groups", groups), is_transposed)
    if fault := pair.fault(layout, layout):
        raise PaddingError(f"{fault} {pair.cure(layout)}")
    return layout.kernel_to_ours(w)


@dataclass(frozen=True)
class _Pair:
    x: Array
    w: Array
    groups: int
    is_transposed: bool

    def fault(self, of_x: Layout, of_w: Layout) -> str:
        """What is wrong if they are read in these layouts, or nothing."""
        channels, w = of_x.to_ours(self.x).shape[-1], of_w.kernel_to_ours(self.w)
        takes = w.shape[-1] if self.is_transposed else w.shape[-2] * self.groups
        if w.shape[-1] % self.groups:
            return (
                f"groups is {self.groups}, but it must divide the {w.shape[-1]} channels on w's "
                f"{'first' if of_w is FIRST else 'last'} axis."
            )
        if takes != channels:
            return (
                f"x has {channels} channels on its {'second' if of_x is FIRST else 'last'} axis, "
                f"but w of shape {self.w.shape} with groups={self.groups} takes {takes}."
            )
        return ""

    def cure(self, layout: Layout) -> str:
        """Most often `x` is in the other layout, and `w` may be too."""
        if layout is Layout.BARE:
            return "A plain signal or image has one channel, so leave out groups."
        other, move = (LAST, "-1, 1") if layout is FIRST else (FIRST, "1, -1")
        cures = []
        if not self.fault(other, other):
            cures.append(f"If w is {self._shape(other)}, pass channels_first={other is FIRST}.")
        if not self.fault(other, layout):
            cures.append(f"If w is {self._shape(layout)}, pass np.moveaxis(x, {move}) for x.")
        if not cures:
            return f"Give w the shape {self._shape(layout)}{self._other_groups(layout)}."
        looks = "channels-first, as in PyTorch" if other is FIRST else "channels-last"
        return " ".join([f"x of shape {self.x.shape} looks {looks}.", *cures])

    def _other_groups(self, layout: Layout) -> str:
        """As when a depthwise kernel comes without its `groups`."""
        channels = layout.to_ours(self.x).shape[-1]
        groups = max(channels // layout.kernel_to_ours(self.w).shape[-2], 1)
        would_fit = not replace(self, groups=groups).fault(layout, layout)
        return f", or pass groups={groups}" if would_fit else ""

    def _shape(self, layout: Layout) -> str:
        split, entire = ("out / groups", "in") if self.is_transposed else ("in / groups", "out")
        return (
            f"({entire}, {split}, *kernel)" if layout is FIRST else f"(*kernel, {split}, {entire})"
        )
