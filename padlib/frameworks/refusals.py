"""Why a framework raises, and what to do about it."""

from padlib.errors import PaddingError

REFUSALS = {
    "too_small": "the kernel does not fit; pad the input, or use a smaller kernel",
    "same_stride": "'same' takes stride 1 only; pad explicitly",
    "same_dilation": "SAME takes no dilation; pad explicitly",
    "stride_dilation": "a stride and a dilation cannot go together; use one of them",
    "negative_pad": "its padding comes out negative; use VALID",
    "pad_too_big": "the padding is too wide for the kernel; pad the input first",
    "names_only": "this call takes its padding by name only; pad or crop in a step of its own",
    "uneven": "it treats both sides alike; pad or crop in a step of its own, as `port` does",
    "all_cropped": "the padding crops the whole output; use less of it",
    "output_padding": "output_padding is too big; keep it under the stride",
    "wrong_size": "the output would not shrink back to n cells; change output_size, "
    "or in Keras leave output_padding out",
    "cpu_dilation": "on a CPU this dilation needs oneDNN; turn that on, or put zeros in the kernel",
}


class Refusal(PaddingError):
    """The framework raises for this call. The argument is a key of `REFUSALS`."""

    def __str__(self) -> str:
        return f"The framework refuses: {REFUSALS[self.args[0]]}."


def refuse(when: bool, reason: str) -> None:
    if when:
        raise Refusal(reason)
