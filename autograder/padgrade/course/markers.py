"""The lines that mark a solution, hidden tests or a mark scheme, as a course spells them."""

import re
from typing import NamedTuple

from padgrade.course.config import setting
from padgrade.course.folder import Course


class Region(NamedTuple):
    """The words on the two lines between which text is for staff alone."""

    begin: str
    end: str

    def within(self, text: str) -> str:
        """
        >>> Region("BEGIN", "END").within("a\\n# BEGIN\\nb\\n# END\\nc")
        'b\\n'
        """
        begin, end = map(re.escape, self)
        return "".join(re.findall(rf"(?m){begin}.*\n((?s:.*?))^.*{end}", text))


class Markers(NamedTuple):
    solution: Region
    hidden_tests: Region
    mark_scheme: Region

    @classmethod
    def of(cls, course: Course) -> "Markers":
        """Return the markers that a course's configuration sets, or else nbgrader's."""

        def region(step: str, kind: str, words: str) -> Region:
            def marker(end: str) -> str:
                name, usual = f"{end}_{kind}_delimeter", f"{end.upper()} {words}"
                inherited = setting(course.config, "NbGraderPreprocessor", name, usual)
                return str(setting(course.config, step, name, inherited))

            return Region(marker("begin"), marker("end"))

        return cls(
            region("ClearSolutions", "solution", "SOLUTION"),
            region("ClearHiddenTests", "test", "HIDDEN TESTS"),
            region("ClearMarkScheme", "mark_scheme", "MARK SCHEME"),
        )

    def are_in(self, data: bytes) -> bool:
        """Whether a file of any kind has a whole region in it."""
        return any(
            region.begin.encode(encoding) in data and region.end.encode(encoding) in data
            for region in self
            for encoding in ("utf-8", "utf-16-le")
        )

    def taken_from(self, answer: str) -> str:
        """An answer, less the hidden tests or mark scheme that the instructor's cell gave it."""
        for region in (self.hidden_tests, self.mark_scheme):
            begin, end = map(re.escape, region)
            answer = re.sub(rf"(?m)^.*{begin}(?s:.*?)(?:{end}.*\n?|\Z)", "", answer)
        return answer

    def solution_in(self, source: str) -> str:
        """The instructor's answer cell as a student would have written it."""
        lines = self.taken_from(source).split("\n")
        return "\n".join(line for line in lines if not any(m in line for m in self.solution))
