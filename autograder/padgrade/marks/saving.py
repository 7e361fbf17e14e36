"""Save results: in our tables, in nbgrader's, and as the notebooks that formgrader shows."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from padgrade.course.assignments import Assignment
from padgrade.execution.result import Result, is_named
from padgrade.formats.cells import Cell, CellType, Role, answers, excerpts, fingerprint
from padgrade.formats.files import delete
from padgrade.marks import autograded, flags
from padgrade.marks.attempts import now
from padgrade.marks.gradebook import Gradebook, Graded
from padgrade.marks.lateness import handed_in
from padgrade.marks.ledger import write_transaction
from padgrade.marks.records import Answer, Basis, Decision, Facts, StoredResult

MAX_ANSWER = 20_000  # characters of one cell that are kept for feedback
Results = dict[str, dict[str, StoredResult]]  # by student, then by notebook


def save_results(assignment: Assignment, results: Results) -> None:
    """Store some students' results in one transaction.

    Their graded notebooks are deleted before it and written after it, so none is ever another
    result's. If a kill leaves one missing, the next run grades that student again.
    """
    notebooks = [(id, name, own[name]) for id, own in results.items() for name in own]
    with write_transaction(assignment) as store:
        facts = store.load(assignment, results)  # as of now, since markers may be at work
        for student, name, stored in notebooks:
            delete(autograded.notebook_path(assignment, student, name))
            if old := facts.results.get(student, {}).get(name):
                _doubt_older_tasks(old, stored, assignment.masters[name])
        decisions = list(unrecorded_marks(facts, results))
        facts.add_decisions(decisions)
        store.put(decisions)
        store.put_results(results)
        Gradebook(store.db, assignment).write_auto_marks(_to_mirror(assignment, facts, results))

    for student, name, stored in notebooks:
        if stored.result.cells:
            autograded.write_notebook(assignment, student, name, stored)
    for student in results:
        autograded.remove_if_empty(assignment, student)


def _doubt_older_tasks(old: StoredResult, new: StoredResult, master: list[Cell]) -> None:
    """Take new files for new work on a task, if the old result has no fingerprint to compare."""
    for cell in master:
        if cell.role is Role.TASK and old.stamp.files != new.stamp.files:
            old.views.setdefault(f"{cell.grade_id}/work", flags.UNKNOWN)


def unrecorded_marks(facts: Facts, new: Results) -> Iterator[Decision]:
    """Yield a decision for each entry made in formgrader, while it is known what it was made on."""
    for student, name, id, entry in facts.manual_entries():
        last = facts.last_mark(student, name, id)
        if stored := facts.results.get(student, {}).get(name):
            basis = flags.basis_of_entry(entry, last, stored, id)
        elif (stored := new.get(student, {}).get(name)) and not last:
            basis = stored.basis(id)  # stock nbgrader graded it, and left only its mark
            if entry.auto is not None and basis.share is not None and basis.points:
                basis = basis._replace(share=entry.auto / basis.points)
        else:
            continue
        basis = basis._replace(line=flags.line_of(entry, last))
        if not last or (last.value, Basis(*last.basis)) != (entry.by_hand, basis):
            decision = flags.mark_decision(student, name, id, entry, basis)
            yield replace(decision, made_by="formgrader", made_at=now())


def _to_mirror(assignment: Assignment, facts: Facts, results: Results) -> dict[str, Graded]:
    graded = {}
    for student, new in results.items():
        stored, attempt = facts.results.get(student, {}) | new, facts.attempt(student)
        time = handed_in(assignment.course.settings, assignment.policy, attempt)
        graded[student] = Graded({name: stored[name] for name in assignment.masters}, time, [])
    for student, name, id, entry in facts.manual_entries():
        last, latest = facts.last_mark(student, name, id), graded[student].notebooks[name]
        seen = Basis(*last.basis) if last and latest.result.ran else None
        if seen and flags.has_changed(seen, latest.basis(id), entry):
            graded[student].outdated.append((name, id))
    return graded


def with_answers(stored: StoredResult, master: list[Cell]) -> StoredResult:
    """Return the record with what it keeps of the cells: the answers, and what markers go by."""
    result = stored.result
    stubs = {cell.grade_id: cell.source for cell in master if cell.is_answer}
    untouched = [cell for cell in result.cells if stubs.get(cell.grade_id) == cell.source]
    if any(note.is_open_flag and not note.code.holds_marks for note in result.notes):
        untouched = [cell for cell in untouched if not cell.is_graded]  # it may be elsewhere
    by_hand = [cell for cell in result.cells if cell.role in (Role.WRITTEN, Role.TASK)]
    views = {cell.grade_id: _shown_fingerprint(cell, result) for cell in by_hand}
    works = {f"{cell.grade_id}/work": _work_fingerprint(cell, result, stubs) for cell in by_hand}
    likes = {f"{cell.grade_id}/like": _like_fingerprint(cell, result) for cell in by_hand}
    kept = {
        grade_id: [Answer(cell.type, _shortened(cell.source)) for cell in cells if not cell.file]
        for grade_id, cells in answers(result.cells).items()
    }
    has_modules = any(cell.file for cell in result.cells)
    for test in (cell for cell in result.cells if cell.is_test and has_modules):
        for file, line, text in excerpts(test, result.cells):
            kept[test.grade_id].append(Answer(CellType.CODE, _shortened(text), file, line))
    return replace(
        stored,
        answers=kept,
        untouched=[cell.grade_id for cell in untouched],
        contexts={cell.grade_id: _dependency_fingerprint(cell, result) for cell in by_hand},
        views=views | works | likes,
    )


def _dependency_fingerprint(marked: Cell, result: Result) -> int:
    """This and the next are the only ones that marks from an earlier release can be checked by."""
    text = "\n".join(cell.source for cell in autograded.cells_used_by(marked, result.cells))
    everything = f"{text}\n{marked.source}"
    files = [checksum for name, checksum in result.beside.items() if is_named(name, everything)]
    return fingerprint(f"{text}{sorted(files)}")


def _shown_fingerprint(marked: Cell, result: Result) -> int:
    shown = [c for c in autograded.cells_shown_with(marked, result.cells) if c.source.strip()]
    pictures = [sorted(map(str, cell.attachments.values())) for cell in shown]
    return fingerprint(f"{[cell.source.strip() for cell in shown]}{pictures}")


def _work_fingerprint(marked: Cell, result: Result, stubs: dict[str, str]) -> int:
    """Fingerprint what the student wrote of all that a marking page shows for this cell."""
    shown = itertools.chain(*autograded.parts_shown(marked, result.cells).values())
    written = [c for c in shown if c.source.strip() not in ("", stubs.get(c.grade_id, "").strip())]
    return fingerprint(autograded.work_digest(written, result))


def _like_fingerprint(marked: Cell, result: Result) -> int:
    """Fingerprint all that a marker is shown, less the spacing of its prose."""
    shown = itertools.chain(*autograded.parts_shown(marked, result.cells).values())
    cells = [c if c.is_code else replace(c, source=" ".join(c.source.split())) for c in shown]
    return fingerprint(autograded.work_digest([c for c in cells if c.source.strip()], result))


def _shortened(text: str) -> str:
    is_long = len(text) > MAX_ANSWER
    return f"{text[:MAX_ANSWER]}\n… [{fingerprint(text):08x}]" if is_long else text
