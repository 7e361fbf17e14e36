"""What to say about a failure that matches no known mistake."""

import math
import re
from typing import Any

import numpy as np

from padgrade.exercises import EXERCISES
from padgrade.exercises.model import Exercise
from padgrade.judge.outcome import Outcome

# A pattern in what went wrong, and its usual cause.
USUAL_CAUSES = {
    "^returned None": "Is a return missing? Printing a value does not return it.",
    "'(int|float)' object is not callable": "Python needs a * to multiply: a * (b), not a(b).",
    "integral type|cannot be interpreted as an integer|indices must be integers": (
        "A size or an index is a float, such as 2.0, and here it must be an integer. / and np.ceil "
        "give floats, perhaps in one of your earlier functions; // and math.ceil do not."
    ),
    "No window fits": "A layer got too little padding for its kernel. Print its input's shape.",
    "broadcast|matmul": (
        "Two arrays have shapes that do not go together. Print the shapes just before that line: "
        "check shows what you print. A slice that runs past the end comes out short, and one "
        "that ends at -0 comes out empty."
    ),
}
SHAPES = {0: "a single number", 1: "a flat list of numbers", 2: "a table of rows and columns"}


def general_advice(exercise: Exercise, outcome: Outcome, right: Any) -> str:
    if outcome.kind != "value":
        if unknown := re.search(r"NameError: name '(\w+)'", outcome.text):
            return _unknown_name(exercise, unknown[1])
        causes = (cause for sign, cause in USUAL_CAUSES.items() if re.search(sign, outcome.text))
        return next(causes, "Add a print to look into it: check shows what you print.")

    yours, axes = outcome.value, np.ndim(right)
    if isinstance(right, tuple) and np.shape(yours) != (2,):
        return "The result should be a pair, (before, after)."
    if yours == [] and right != []:
        return (
            "The result is empty. Does a slice end at -0, which is 0? Does a range stop too soon?"
        )
    if np.ndim(yours) != axes:
        wanted = SHAPES.get(axes, f"an array with {axes} axes")
        return f"The result should be {wanted}." + " Yours has more axes than that." * (
            np.ndim(yours) > axes > 0
        )
    if isinstance(yours, float):
        return "The result should be a whole number. Is a rounding missing, or misplaced?"
    if axes and np.shape(yours) != np.shape(right):
        return "The size is wrong, so look at that before the values. Work it out by hand here."
    return "Work this case by hand. Then follow your answer through it, until the two differ."


def _unknown_name(exercise: Exercise, name: str) -> str:
    if name in exercise.may_call:
        return f"Functions from other notebooks are not here, but you may write padlib.{name}."
    if name in EXERCISES:
        return f"Run the cell that defines {name}. If that is in another notebook, copy it here."
    if name in ("math", "np", "padlib"):
        return "Run the cell with the imports, at the top of the notebook."
    if hasattr(math, name) and len(name) > 1:
        return f"In Python that is math.{name}."
    return f"Check the spelling of {name}, and that the cell that defines it has been run."
