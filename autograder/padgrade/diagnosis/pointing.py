"""Word the findings that point at a line of the student's code."""

import re
from collections.abc import Iterator, Sequence

from padgrade.code import identifiers
from padgrade.diagnosis.diagnoser import WrongAnswer
from padgrade.diagnosis.repairs import Repair
from padgrade.diagnosis.slices import EmptySlice
from padgrade.diagnosis.workbench.records import Location, Trace, VarType
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.verdict import Finding, FindingKind
from padlib.language import _, ngettext

FROM_ANOTHER_CELL = "a variable from another cell"
MAX_QUOTED = 100  # characters of code


def syntax_finding(outcome: Outcome) -> Finding:
    """Return the finding for a function that a syntax error kept out of its module."""
    words = _("Python cannot read line {number} of {file}, so what is defined there is missing.")
    text = words.format(number=outcome.line, file=outcome.file)
    return Finding(FindingKind.ERROR, outcome.error, text, outcome.line)


def ending(answer: WrongAnswer, trace: Trace) -> Iterator[Finding]:
    """Yield where a call looped, raised or ended, if it gave no result."""
    outcome, at, kind, values = trace.outcome, trace.last, FindingKind.ERROR, trace.values
    if at is None or trace.failed_unseen:
        return
    if trace.ran_out:
        topic = "a loop that goes on and on"
        words = _("After many rounds it was still in the loop at {line}, `{code}`.")
    elif trace.failed_outside and answer.key.driver:
        kind, topic = FindingKind.LINE, "the check cannot use the result"
        words = _("The last line of yours to run before the check failed is {line}, `{code}`.")
    elif outcome.error:
        topic, words = outcome.error, _("It raises {error} at {line}, `{code}`.")
    elif answer.key.driver:
        due = max(map(_count_none, answer.key.expected))
        if outcome.kind is not Kind.VALUE or _count_none(outcome.value) <= due:
            return
        kind, topic, values = FindingKind.LINE, "it returns nothing", ()
        words = _("The check gets None from your code. Its last line to run is {line}, `{code}`.")
    elif outcome.kind is Kind.VALUE and outcome.packed is None:
        kind, topic, values = FindingKind.LINE, "it returns nothing", ()
        ran = (_text_at(answer, each) for each in trace.visited if each.function == at.function)
        if any(re.search(r"\b(return|lambda)\b", line) for line in ran):
            words = _("Your function gives None. The last line to run is {line}, `{code}`.")
        else:
            words = _("Your function ends after {line}, `{code}`, without reaching a `return`.")
    else:
        return
    where, number = _line(answer, at)
    text = words.format(line=where, code=_quoted(_text_at(answer, at)), error=outcome.error)
    if listed := _("; ").join(values):
        text = _("{sentence} There, {values}.").format(sentence=text, values=listed)
    yield Finding(kind, topic, text, number)


def floats_behind(answer: WrongAnswer, trace: Trace) -> Iterator[Finding]:
    """Yield each line on which `/` made a float that the line which raised then used."""
    used = identifiers(_text_at(answer, trace.last)) if trace.last else set()
    for at in trace.visited:
        found = re.match(r"(\w+) *=.*(?<!/)/(?!/)", _text_at(answer, at).partition("#")[0])
        if found and found[1] in used and (at.function, found[1], VarType.FLOAT) in trace.types:
            where, number = _line(answer, at)
            text = _(
                "Look at {line}: `{part}`. It makes `{name}` a float, since `/` always gives "
                "one, and a size or an index must be an integer."
            ).format(line=where, part=_quoted(_text_at(answer, at)), name=found[1])
            yield Finding(FindingKind.LINE, "a size that is a float", text, number, True)


def minus_zero(answer: WrongAnswer, empty: EmptySlice) -> Finding:
    """Return the finding for a slice that ends at minus zero."""
    where, number = _line(answer, empty.at)
    text = _(
        "Look at {line}: `{part}`. Here `{end}` is 0, since minus zero is zero. A slice that "
        "ends at 0 is empty: it does not run to the end."
    ).format(line=where, part=_quoted(empty.text), end=_quoted(empty.end))
    return Finding(FindingKind.LINE, "a slice that ends at minus zero", text, number, True)


def leftovers(answer: WrongAnswer, edited: Sequence[Location]) -> Iterator[Finding]:
    """Yield the variables from other cells. If the wrong lines are known, only those there."""
    for name, described in list(answer.code.leftovers.items())[:2]:
        uses = [
            Location(index, line)
            for index, function in enumerate(answer.code.functions)
            for line, text in enumerate(function.source.split("\n"), start=1)
            if re.search(rf"(?<![\w.]){re.escape(name)}\b(?!=[^=])", text.partition("#")[0])
        ]
        if harmful := [at for at in uses if not edited or at in edited]:
            where, number = _line(answer, harmful[0])
            text = _(
                "At {line}, `{name}` is not an argument, and the function never sets it. It is "
                "left over from another cell: {described}."
            ).format(line=where, name=name, described=described)
            yield Finding(FindingKind.LINE, FROM_ANOTHER_CELL, text, number)


def lines_to_edit(answer: WrongAnswer, repairs: list[Repair]) -> Iterator[Finding]:
    """Yield where each of the repairs is, and never what it is."""
    count, parts = len(answer.key.cases), [_part(answer, each) for each in repairs]
    if len(repairs) == 2 and repairs[0].location == repairs[1].location:
        inner, outer = sorted(parts, key=len)
        parts = [outer] if inner in outer else parts
    if any(repair.is_partial for repair in repairs):
        first = _("Look at {line}: `{part}`. A small change there fixes some cases, but not all.")
    elif any(repair.edit.is_sweep for repair in repairs) and len(repairs) == 1:
        first = _(
            "Look at {line}: `{part}`. It has a slip that is made more than once. With that "
            "changed in each place, every case passes."
        )
    elif len(repairs) == 1:
        first = ngettext(
            "Look at {line}: `{part}`. With one small change there, the case passes.",
            "Look at {line}: `{part}`. With one small change there, all {count} cases pass.",
            count,
        )
    elif len(parts) == 1:
        first = _("Look at {line}: `{part}`. With two small changes there, every case passes.")
    else:
        first = _("Look at {line}: `{part}`.")
    second = _("Look at {line} too: `{part}`. With a small change in each, every case passes.")
    for part, repair, words in zip(parts, repairs, [first, second], strict=False):
        where, number = _line(answer, repair.location)
        text = words.format(line=where, part=part, count=count)
        yield Finding(FindingKind.LINE, repair.edit.topic, text, number, True)


def _part(answer: WrongAnswer, repair: Repair) -> str:
    """Quote only the student's own text: a second edit's part may give the first edit away."""
    part, source = repair.edit.part, answer.code.functions[repair.function].source
    return _quoted(part if part and part in source else _text_at(answer, repair.location))


def _text_at(answer: WrongAnswer, at: Location) -> str:
    lines = answer.code.functions[at.function].source.split("\n")
    return "".join(lines[at.line - 1 : at.line]).strip()


def _line(answer: WrongAnswer, at: Location) -> tuple[str, int | None]:
    """Return a line in words, and its number if it is in the answer's own cell.

    It is counted in its cell, of which Python may have been given only a part.
    """
    name, source, first, file = answer.code.functions[at.function]
    if file:
        number = first + at.line - 1
        return _("line {number} of {file}").format(number=number, file=file), number
    cells = answer.cells
    number = next(filter(None, (start_in(cell, source) for cell in cells)), first) + at.line - 1
    if cells and not start_in(cells[0], source):
        words = _("line {number} of the cell with your `{function}`")
        return words.format(number=number, function=name), None
    is_helper = name != answer.key.answer_name
    words = _("line {number}, in your `{function}`") if is_helper else _("line {number}")
    return words.format(number=number, function=name), number


def start_in(cell: str, source: str) -> int | None:
    """Return the line at which the cell has this source for the last time."""
    wanted = [line.strip() for line in source.rstrip().split("\n")]
    lines = [line.strip() for line in cell.split("\n")]
    starts = (i for i in reversed(range(len(lines))) if lines[i : i + len(wanted)] == wanted)
    return next((start + 1 for start in starts), None)


def _count_none(result: object) -> int:
    """Count a result, or its parts, if they are None."""
    if isinstance(result, dict):
        result = tuple(result.values())
    return sum(part is None for part in (result if type(result) is tuple else [result]))


def _quoted(code: str) -> str:
    text = " ".join(code.split()).replace("`", "'")
    return text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}…"
