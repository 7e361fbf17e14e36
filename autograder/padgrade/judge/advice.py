"""What to say about a failure that matches no known mistake."""

import math
import re
from typing import Any

import numpy as np

from padcourse.exercises.built_in import BUILT_IN
from padgrade.authoring.keys import Key
from padgrade.authoring.values import shape_of
from padgrade.judge.evidence import tidied
from padgrade.judge.outcome import Kind, Outcome
from padlib.language import N_, _

# A pattern in Python's own error, and its usual cause.
USUAL_CAUSES = {
    "NotImplementedError": N_(
        "The line raise NotImplementedError() is still there. Delete it, and return your result."
    ),
    "'(int|float)' object is not callable": N_(
        "A number is called as if it were a function. Python needs a * to multiply: a * (b), "
        "not a(b)."
    ),
}
CAUSES_IN_LESSONS = {
    r"float\d*' object cannot be interpreted as an integer|must be integers.*not \S*float": N_(
        "A size or an index is a float, such as 2.0, and here it must be an integer. / and np.ceil "
        "give floats, perhaps in one of your earlier functions; // and math.ceil do not."
    ),
    "integral type|slice indices must be integers|only integers, slices": N_(
        "A size or an index must be an integer. Not even 2.0 will do."
    ),
    "No window fits": N_("That call's input, with its padding, is smaller than its kernel."),
    "broadcast|matmul": N_("Two arrays have shapes that do not go together."),
    "out of bounds|index out of range": N_("An index ran past the end."),
    "zero-size array|empty sequence|argument is empty": N_(
        "There is no largest or smallest of nothing, and what you ask it of is empty."
    ),
    "values to unpack": N_(
        "The names before an = or an in must be as many as the values that they take apart."
    ),
    "Cannot cast ufunc.*int": N_("An array of integers cannot take a fraction."),
    "UnboundLocalError": N_("On this case, no line that sets that variable has run yet."),
    r"PaddingError: \w+ is \(": N_(
        "That function takes one axis at a time. Call it once for the rows, and once for the "
        "columns."
    ),
}
SHAPES = {
    0: N_("The result should be a single number."),
    1: N_("The result should be a flat list of numbers."),
    2: N_("The result should be a table of rows and columns."),
    3: N_("The result should be an array with {axes} axes."),
}


def general_advice(key: Key, place: int, outcome: Outcome) -> str:
    yours, right = tidied(outcome.value), key.expected[place]
    if outcome.kind is Kind.VALUE and yours is None:
        return _("Is a return missing? Printing a value does not return it.")
    if outcome.kind is not Kind.VALUE or (key.lesson and shape_of(yours) is None):
        return _usual_cause(key, outcome.text)
    if key.lesson:
        return _in_a_lesson(yours, right)
    return _("Work this case by hand. Then follow your answer through it, until the two differ.")


def _in_a_lesson(yours: Any, right: Any) -> str:
    axes = np.ndim(right)
    if isinstance(right, tuple) and np.shape(yours) != (2,):
        return _("The result should be a pair, (before, after).")
    if yours == [] and right != []:
        return _("The result is empty.")
    if np.ndim(yours) != axes:
        wanted = _(SHAPES[min(axes, 3)])
        extra = [_("Yours has more axes than that.")] if np.ndim(yours) > axes > 0 else []
        return " ".join([wanted.format(axes=axes), *extra])
    if isinstance(yours, float) and isinstance(right, int):
        return _("The result should be a whole number.")
    if axes and np.shape(yours) != np.shape(right):
        return _("The size is wrong, so look at that before the values. Work it out by hand here.")
    if not np.isfinite(np.array(yours, dtype=float)).all():
        return _("The result holds nan or inf.")
    return _(
        "Work this case by hand. Then follow your answer through it, until the two differ. "
        "If you are stuck, open a hint under the check."
    )


def off_limits(key: Key, function: str) -> str:
    if key.may_call:
        words = _(
            "Your answer calls padlib's {function}, which does the work for you. "
            "From padlib, this exercise may call {allowed}. Your own functions are fine."
        )
    else:
        words = _(
            "Your answer calls padlib's {function}, which does the work for you. "
            "This exercise may call nothing from padlib. Your own functions are fine."
        )
    return words.format(function=function, allowed=", ".join(key.may_call))


def _usual_cause(key: Key, problem: str) -> str:
    if unknown := re.search(r"NameError: name '(\w+)'", problem):
        return _unknown_name(key, unknown[1]).format(name=unknown[1])
    if key.parameters and re.search(rf"TypeError: {key.name}\(\) (missing|takes) ", problem):
        words = _("It is called with these arguments, in this order: {names}.")
        return words.format(names=", ".join(key.parameters))
    usual = USUAL_CAUSES | (CAUSES_IN_LESSONS if key.lesson else {})
    causes = (_(cause) for sign, cause in usual.items() if re.search(sign, problem))
    return next(causes, "")


def _unknown_name(key: Key, name: str) -> str:
    if name in key.may_call:
        return _("Functions from other notebooks are not here, but you may write padlib.{name}.")
    if key.lesson and name in BUILT_IN:
        return _("Run the cell that defines {name}. If that is in another notebook, copy it here.")
    if key.lesson and name in ("math", "np", "padlib", "F"):
        return _("Run the cell with the imports, at the top of the notebook.")
    if key.lesson and name in ("n_i", "n_o", "p_i"):
        return _(
            "{name} is a symbol of the formulas. Your function knows only its arguments, and "
            "what it works out from them."
        )
    if hasattr(math, name) and len(name) > 1:
        return _("In Python that is math.{name}.")
    return _("Check the spelling of {name}, and that the cell that defines it has been run.")
