"""Open the courses that earlier releases stored. tests/data/README.md describes them."""

import codecs
import csv
import io
import json
import re
import shutil
import tarfile

import nbformat

from support import ROOT, cell, padgrade, run_in_kernel


def unpack(version, folder):
    """Unpack a course, beside the files that went into it and came out of it. Return `folder`."""
    with tarfile.open(ROOT / f"tests/data/course_{version}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(folder)
    return folder


def exported_then(stored, name):
    """Return the rows that the release exported, by student."""
    rows = json.loads((stored / "exported" / f"{name}.json").read_bytes())
    return {row["student"]: row for row in rows}


def marks(rows, keys=("score", "max_score", "mistake")):
    """Return what an export says of each student, without the wording of its notes.

    A row with no work is left out, since a release also listed other assignments' folders.
    """
    return {
        student: {
            "status": row["status"],
            "score": (row["score"], row["max_score"]),
            "cleared flags": sum(note.startswith("resolved") for note in row["notes"]),
            "exercises": {
                name: [mark[key] for key in keys] for name, mark in row["exercises"].items()
            },
        }
        for student, row in rows.items()
        if row["status"] != "missing"
    }


def filled_marks(path):
    """Return the marks in a filled sheet, by each row's first three cells."""
    data = path.read_bytes()
    is_wide = data.startswith(codecs.BOM_UTF16_LE)
    text = io.StringIO(data.decode("utf-16" if is_wide else "utf-8-sig"))
    headings, *rows = csv.reader(text, delimiter="\t" if is_wide else ",")
    [column] = (i for i, each in enumerate(headings) if re.match(r"Grade$|\d\d_", each))
    return {tuple(row[:3]): row[column] for row in rows}


def fill_again(stored, course, name, platform, sheet, folder):
    """Assert that a new download of a stored sheet gets the marks that the release wrote in it."""
    blank = shutil.copyfile(stored / "platforms" / f"{sheet}.csv", folder / "blank.csv")
    options = ["--sheet", blank, "--output", folder / "filled.csv", "--provisional"]
    padgrade("export", name, "--course", course, "--format", platform, *options)
    assert filled_marks(folder / "filled.csv") == filled_marks(stored / "exported" / f"{sheet}.csv")


def files(course, *folders):
    """Return the content of each file in these folders, by its path in the course."""
    paths = (path for folder in folders for path in (course / folder).rglob("*"))
    return {path.relative_to(course): path.read_bytes() for path in paths if path.is_file()}


def handed_in(course):
    """Return the students' files, without the grader's hidden records among them."""
    found = files(course, "submitted", "attempts", "unmatched")
    return {path: data for path, data in found.items() if not path.name.startswith(".")}


def with_solutions(stored, lesson, handout):
    """Return a stored handout with the stored solutions typed in."""
    notebook = nbformat.read(stored / handout, as_version=4)
    source = nbformat.read(stored / "course/source" / lesson / f"{lesson}.ipynb", as_version=4)
    for ours in source.cells:
        if (roles := ours.metadata.get("nbgrader", {})).get("solution"):
            cell(notebook, roles["grade_id"]).source = ours.source
    return notebook


def run_all(notebook, folder):
    """Run a notebook and return its test cells. An error stops the run unless it is tagged."""
    run_in_kernel(notebook, folder)
    code = [c for c in notebook.cells if c.cell_type == "code"]
    return [c for c in code if c.metadata.get("nbgrader", {}).get("grade")]
