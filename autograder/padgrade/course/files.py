"""Small things that every part of the course needs, and that load quickly."""

from pathlib import Path


class CourseError(Exception):
    """Something that the user can mend. The message names the cause and the cure."""


def write_whole(path: Path, text: str) -> None:
    """Write a file so that a reader sees all of the old one or all of the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(text.encode())
    if path.exists():
        path.chmod(0o644)  # nbgrader makes its files read-only, and Windows will not replace those
    partial.replace(path)


def lessons_folder() -> Path:
    """The student notebooks: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    inside = package / "notebooks"
    return inside if inside.is_dir() else package.parents[1] / "notebooks"


def copy_lessons(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the lessons into `folder`, never over a file. Returns the new ones and the kept ones."""
    folder.mkdir(parents=True, exist_ok=True)
    copied, kept = [], []
    for lesson in sorted(lessons_folder().glob("*.ipynb")):
        target = folder / lesson.name
        try:
            with target.open("xb") as file:
                file.write(lesson.read_bytes())
            copied.append(target)
        except FileExistsError:
            kept.append(target)
    return copied, kept
