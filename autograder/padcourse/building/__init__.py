"""What is built from the lessons: notebooks, a new course, the demo and the paper quizzes."""

from pathlib import Path

from padcourse import NOTEBOOKS


def lessons_folder(language: str = "en") -> Path:
    """Return the folder of the students' notebooks in this language."""
    return NOTEBOOKS if language == "en" else NOTEBOOKS / language


def lesson_files(language: str) -> dict[str, bytes]:
    """Return the start page, the lessons and the formula sheet, by name."""
    paths = sorted(lessons_folder(language).glob("[!.]*.*"))
    return {path.name: path.read_bytes() for path in paths}
