"""Every exercise of the course, by name."""

from padgrade.exercises import convolutions, padding, sizes, totals

EXERCISES = {
    exercise.name: exercise
    for module in (sizes, totals, padding, convolutions)
    for exercise in module.EXERCISES
}
