"""Every exercise of the course, by name."""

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

EXERCISES = {
    exercise.name: exercise
    for module in (sizes, totals, padding, convolutions, pooling, dilation, gradients, networks)
    for exercise in module.EXERCISES
}
