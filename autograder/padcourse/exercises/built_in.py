"""Every exercise of the lessons, by name, in the order in which they are taught.

Lesson 11's are here for its sample rule. A student's variant takes their place.
"""

from padcourse.exercises import dilation, gradients, layers, networks, padding, sizes, totals
from padcourse.exercises.personal.exercises import exercises_for
from padcourse.exercises.personal.rules import SAMPLE
from padgrade.authoring.model import Exercise

BUILT_IN: dict[str, Exercise] = {
    value.name: value
    for module in (sizes, totals, padding, layers, dilation, gradients, networks)
    for value in vars(module).values()
    if isinstance(value, Exercise)
} | exercises_for(SAMPLE)
