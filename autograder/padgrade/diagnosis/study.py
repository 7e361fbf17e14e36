"""One failing case of an exercise that has windows, and the means to probe the answer on it."""

import functools

import numpy as np

from padcourse.exercises.sizes_in import sizes_in
from padgrade.authoring.model import Case, Roles
from padgrade.authoring.values import shape_of
from padgrade.diagnosis.axes import Axis, Read, Rule
from padgrade.diagnosis.lab import Lab
from padgrade.diagnosis.terms import Index
from padlib import same_padding
from padlib.arrays.arguments import Array


class Study:
    def __init__(self, lab: Lab, roles: Roles, place: int) -> None:
        key = lab.key
        self.lab, self.roles, self.case = lab, roles, key.cases[place]
        self.sizes = sizes_in(key.parameters, self.case)
        self.yours = np.array(lab.outcomes[place].value, dtype=float)
        self.right = np.array(key.expected[place], dtype=float)
        self.result = next(name for name in roles[1:] if name and name not in key.parameters)
        self.axes: list[Axis] = []  # once they have been measured

    @functools.cached_property
    def steps(self) -> int:
        return self.lab.run([None], [self.case], None)[0].steps

    def results(self, cases: list[Case]) -> list[Array] | None:
        """The answer's, on other values. None unless all have the same shape as on the case."""
        [trial] = self.lab.run([None], cases, self.steps)
        values = [outcome.value for outcome in trial.outcomes]
        if len(values) < len(cases) or any(shape_of(each) != self.yours.shape for each in values):
            return None
        return [np.array(value, dtype=float) for value in values]

    def shape(self, role: str, result: Array) -> Index:
        array = result if role == self.result else self.sizes.given[role]
        return self.spatial(role, array.shape)

    def spatial(self, role: str, index: Index) -> Index:
        """Without a batch's axes for images and channels."""
        if len(index) < 4:
            return index
        return index[:2] if role == self.roles.taps else index[1:3]

    def add_axis(self, reads: set[Read], fits: list[Rule]) -> None:
        """If the right rule fits, the answer gets the benefit of the doubt."""
        axis = len(self.axes)
        n = self.shape(self.roles.cells, self.right)[axis]
        k, s = self.sizes.k[axis], self.sizes.s[axis]
        before = same_padding(n, k, s)[0] if self.sizes.given["padding"] == "SAME" else 0
        right = Rule(-before, s, k)
        wanted, count = (self.shape(self.roles.windows, a)[axis] for a in (self.right, self.yours))
        self.axes.append(Axis(n, right, wanted, count, reads, [right] if right in fits else fits))
