"""Write the papers and their key, as two pages to print from a browser."""

from pathlib import Path

from padcourse.building.papers.questions import Paper, papers
from padcourse.exercises.catalogue import CATALOGUE
from padgrade.authoring.keys import PUBLIC_SEED
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.formats import templates
from padgrade.publish import handout
from padlib.language import use_locale

PAPERS, KEY, WRITTEN = "papers.html", "key.html", ".papers.json"

TEMPLATES = templates.beside(__name__)


def write_papers(
    folder: Path, course: Course | None, language: str | None, count: int
) -> list[str]:
    """Returns what the instructor should know."""
    if course:
        handout.require_apart(folder, course)
    if any((folder / record).exists() for record in (handout.HANDOUT_RECORD, handout.SITE_RECORD)):
        raise CourseError(
            f"Students get all that is in {folder}. Give the key a folder of its own."
        )
    language = language or handout.language_of_course(course)
    dealt = list(papers(course.seed if course else PUBLIC_SEED, count))
    facts = {"papers": dealt, "language": language, "mistakes": _expected_mistakes(dealt)}
    with use_locale(language):
        files = {n: TEMPLATES.get_template(n).render(facts).encode() for n in (PAPERS, KEY)}
    return handout.renew(folder, files, WRITTEN)


def _expected_mistakes(dealt: list[Paper]) -> dict[str, tuple[str, str, str]]:
    """The catalogue's entry for each that the key names."""
    blanks = (blank for paper in dealt for asked in paper.questions for blank in asked.blanks)
    named = {id for blank in blanks for ids in blank.wrong.values() for id in ids}
    return {id: entry for id, entry in CATALOGUE.items() if id in named}
