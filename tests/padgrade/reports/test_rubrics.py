"""The lessons' rubrics, and an instructor's edits to them."""

import re
import tomllib

import pytest

from markers import QUESTION, facts_of, mark, page_of, writing
from padcourse.building import lessons_folder
from support import LESSON, SOURCES, cell, editing, grade, hand_in, padgrade


@pytest.fixture
def course(small_course):
    return small_course


def test_the_rubric_is_the_instructors_to_edit(course):
    hand_in(course, "ann", writing("Alpha"))
    grade(course)
    page_of(course)
    file = course / f"rubrics/{LESSON}.toml"
    text = file.read_text()
    file.write_bytes(f'{text}[{QUESTION}.7]\nmark = 1.5\ncomment = "差一點"\n'.encode("utf-8-sig"))
    level = facts_of(page_of(course))["rubrics"][QUESTION]["7"]
    assert level == {"mark": 1.5, "when": "", "comment": "差一點"}
    for added, cause in [
        (f"[{QUESTION}.7]\nmark = 3", "over out_of"), (f"[{QUESTION}.x]\nmark = 1", "is no key"),
        (f"[{QUESTION}.7]\nmarks = 1", "`marks`"), (f"[{QUESTION}.2]", "not valid TOML"),
        (f'[{QUESTION}.7]\nmark = 1\ncomment = "$2 \\times 3$"', "'single quotes'"),
        ("[why_port_differ.7]\nmark = 1", f"Did you mean {QUESTION}?"),
    ]:  # fmt: skip
        file.write_text(text + added)
        assert cause in mark(course, fails=True) and file.read_text() == text + added


@pytest.mark.parametrize("language", ["en", "zh_TW"])
def test_every_lesson_has_a_rubric_that_students_do_not_get(language, new_course):
    folder = lessons_folder() / "source" / language.removeprefix("en")
    rubrics = tomllib.loads((folder / "rubrics.toml").read_text(encoding="utf-8"))
    asked = [re.search(r'written="(\w+)"', s.read_text())[1] for s in SOURCES.values()]
    assert list(rubrics) == ["format", *asked]
    given = "".join(p.read_text("utf-8") for p in lessons_folder(language).glob("*.*"))
    given += "".join(p.read_text() for p in new_course.glob("release/*/*"))
    for name in asked:
        levels = [rubrics[name][key] for key in "0123"]
        assert [level["mark"] for level in levels] == [0, 1, 2, 1]
        texts = [level[part] for level in levels for part in ("when", "comment")]
        assert all(t and t not in given and t.isascii() == (language == "en") for t in texts)


@pytest.mark.slow
def test_a_chinese_course_gets_chinese_comments(tmp_path):
    padgrade("init", tmp_path, "--lang", "zh_TW")
    for lesson in SOURCES:
        mark(tmp_path, lesson=lesson)
        assert not (tmp_path / f"rubrics/{lesson}.toml").read_text(encoding="utf-8").isascii()


def test_a_rewritten_question_does_not_get_the_lessons_comments(course):
    with editing(course) as source:
        source.cells[source.cells.index(cell(source, QUESTION)) - 1].source = "What is a stride?"
    padgrade("release", LESSON, "--course", course)
    mark(course)
    rubric = tomllib.loads((course / f"rubrics/{LESSON}.toml").read_text())[QUESTION]
    assert [rubric[key] for key in "012"] == [
        {"mark": m, "when": "", "comment": ""} for m in range(3)
    ]
