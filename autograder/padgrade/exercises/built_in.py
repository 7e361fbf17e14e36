"""Every exercise of the lessons, by name, in the order in which they are taught."""

from padgrade.authoring.model import Exercise
from padgrade.exercises import (
    convolutions,
    dilation,
    gradients,
    networks,
    padding,
    pooling,
    sizes,
    totals,
)

BUILT_IN: dict[str, Exercise] = {
    value.name: value
    for module in (sizes, totals, padding, convolutions, pooling, dilation, gradients, networks)
    for value in vars(module).values()
    if isinstance(value, Exercise)
}
