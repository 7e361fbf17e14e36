"""Declare an exercise. In a course, do it in any file in `exercises/`.

>>> @exercise(examples=[([1, 2, 3],), ([],)])
... def doubled(x):
...     return [2 * cell for cell in x]
>>> @doubled.mistake("You repeated the list. Double each of its cells.")
... def repeated(x):
...     return 2 * x
>>> doubled([4, 5])
[8, 10]
"""

from padgrade.authoring.model import Group, Lazy, Order, exercise
from padgrade.authoring.packages import CoursePackage
from padgrade.authoring.values import Tolerance

__all__ = ["CoursePackage", "Group", "Lazy", "Order", "Tolerance", "exercise"]
