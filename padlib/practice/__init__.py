"""Small questions to do by hand. `padlib.widgets.practice` puts a face on them."""

from padlib.practice.drill import Drill, Mark
from padlib.practice.explanations import EXPLANATIONS
from padlib.practice.questions import KINDS, Question

__all__ = ["EXPLANATIONS", "KINDS", "Drill", "Mark", "Question"]
