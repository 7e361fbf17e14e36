"""`padgrade mark` and `answer`: marking pages for other machines, and the open questions."""

from pathlib import Path

import click

from padgrade.cli.terminal import command_line, say, say_waiting, section
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.lms import answering
from padgrade.marks.ledger import class_marks
from padgrade.marks.model import ClassMarks, Pending, Status, StudentMarks, show_score
from padgrade.marks.records import Platform, Topic
from padgrade.marks.term import LEARNING_PLATFORMS
from padgrade.reports.marking.answers import written_questions
from padgrade.reports.marking.importing import ImportStatus, import_marks
from padgrade.reports.marking.pages import write_marking_pages
from padgrade.reports.marking.rubrics import rubric_path
from padgrade.reports.pages import write_pages
from padgrade.reports.questions import open_questions, question_lines
from padgrade.reports.summary import listed, to_do
from padlib.drawing.canvas import count

ENTERED = (ImportStatus.ENTERED, ImportStatus.OUTDATED, ImportStatus.REPLACED)


def write_marking(root: Path, name: str, markers: int) -> None:
    """Write a page for each marker, and say what is not on one."""
    course = Course.open(root)
    with course.lock(say_waiting):
        assignment = Assignment.open(course, name)
        if not (questions := written_questions(assignment)):
            say(f"{name} has no question that a person marks.")
            return
        marks = class_marks(assignment)
        pages, left_out = write_marking_pages(marks, questions, markers)

    for path, groups in pages.items():
        answers = sum(len(group.versions) for group in groups)
        distinct = f", {len(groups)} of them distinct" * (answers > len(groups))
        say(f"Wrote {path}: {count(answers, 'answer')}{distinct}.")
    if not pages:
        say(f"No written answer of {name} is waiting for a marker, so no page was written.")
    elif len(pages) < markers:
        say(f"There are too few different answers for {markers} markers.")
    say(f"To change the rubric, edit {rubric_path(assignment)} and run this again.")

    if withheld := [s.id for s in marks.students if Pending.WITHHELD in s.pending]:
        left_out["Tests whose marks are pending"] = withheld
    section(
        "To mark with padgrade open", (f"{why}: {listed(who)}." for why, who in left_out.items())
    )
    if ungraded := [s.id for s in marks.students if Pending.NOT_GRADED in s.pending]:
        section(f"Left out until you run: padgrade grade {name}", [listed(ungraded)])
    if pages:
        say("")
        say("A page opens in any browser, offline. It has the model answer, so it is for staff.")
        say("Each marker presses S at the end, and sends you the file that is saved. Then run:")
        say("  " + command_line(f"mark {name} --from FILE...", course.root))


def import_marking(root: Path, name: str, files: list[Path], replace: bool) -> None:
    """Enter the marks in markers' files, and say which were not entered."""
    course = Course.open(root)
    with course.lock(say_waiting):
        assignment = Assignment.open(course, name)
        outcomes = import_marks(class_marks(assignment), files, replace)
        marks = publish(assignment)

    entered = sum(len(outcomes.get(status, [])) for status in ENTERED)
    there = len(outcomes.get(ImportStatus.THERE, []))
    refused = sum(map(len, outcomes.values())) - entered - there
    say(f"Entered {count(entered, 'mark')}. There already: {there}. Not entered: {refused}.", True)
    for status in outcomes:
        if status not in (ImportStatus.ENTERED, ImportStatus.THERE):
            section(status, outcomes[status])
    section("To do", to_do(marks))
    say_questions(marks)
    say("")
    say_next_steps(marks)


def list_questions(root: Path, name: str) -> None:
    """Print the open questions, each with the commands that answer it."""
    marks = class_marks(Assignment.open(Course.open(root), name))
    if not any(open_questions(marks)):
        say(f"{name} has no open question.")
    say_questions(marks)


def answer(
    root: Path, name: str, question: str, choice: str | None, about: tuple[str, ...], reason: str
) -> bool:
    """Record an answer, and say whose marks it changed. Return whether work is left to grade."""
    if choice is None:
        raise click.UsageError(f"Add the answer. To see them: padgrade answer {name}")
    course = Course.open(root)
    with course.lock(say_waiting):
        before = class_marks(Assignment.open(course, name))
        answering.answer(before, Topic(question), choice, about, reason)
        marks = publish(before.assignment)
    if question == Topic.COPY or any(Pending.NOT_GRADED in s.pending for s in marks.students):
        return True
    standings = {student.id: standing(student) for student in before.students}
    changed = [standing(s) for s in marks.students if standing(s) != standings.get(s.id)]
    say(f"Recorded. Students whom it changes: {len(changed)}.", bold=True)
    for line in changed:
        say(f"  {line}")
    say_questions(marks)
    return False


def say_questions(marks: ClassMarks) -> None:
    """Print the open questions, with commands that can be pasted into this terminal."""
    section("Questions for you", question_lines(marks, command_line))


def publish(assignment: Assignment) -> ClassMarks:
    """Back up what was just decided, and show it in the pages. Return the new marks."""
    assignment.course.database.back_up()
    marks = class_marks(assignment)
    write_pages(marks)
    return marks


def standing(student: StudentMarks) -> str:
    """Return a line that gives a student's mark, and whether it is final."""
    facts = [f"{student.id}: {student.status}"]
    if student.score is not None:
        facts.append(f"{show_score(student.score)} of {student.max_score:g}")
    if student.waiting:
        facts.append(f"{len(student.waiting)} still to mark by hand")
    if student.status in (Status.REVIEW, Status.UNREADABLE):
        facts.append(f"with no result to accept: {'; '.join(student.notes)}")
    facts.append(f"pending: {', '.join(student.pending)}" if student.pending else "final")
    return ", ".join(facts)


def say_next_steps(marks: ClassMarks) -> None:
    """Print the commands that come next, for the platform that the work came from."""
    name, students = marks.assignment.name, marks.students
    platforms = (student.work.platform for student in students)
    platform = next((each for each in platforms if each in LEARNING_PLATFORMS), None)
    sheet = f"{platform} --sheet SHEET.csv" if platform else "csv"
    feedback = platform if platform in (Platform.MOODLE, Platform.CANVAS) else "zip"

    if any(student.status is Status.REVIEW for student in students):
        say(f"When you have dealt with a flag: padgrade resolve {name} STUDENT")
    say(f"Next, in {marks.assignment.course.root}, run padgrade open, or:")
    if any(s.waiting or any(mark.is_outdated for mark in s.marks.values()) for s in students):
        say(f"  padgrade mark {name}")
    if marks.facts.listings:
        say(f"  padgrade push {name}")
        return
    say(f"  padgrade export {name} --format {sheet} --output marks.csv")
    say(f"  padgrade feedback {name} --format {feedback} --output feedback.zip")
