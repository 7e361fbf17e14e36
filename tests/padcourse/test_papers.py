"""Quizzes on paper."""

import functools
import re
from collections import Counter

import pytest

from padcourse.building.papers import papers
from padcourse.exercises.catalogue import CATALOGUE
from padlib.language import LANGUAGES
from support import padgrade


def windows(length, k, s):
    return sum(start + k <= length for start in range(0, length, s))


@functools.cache
def same(n, k, s):
    size = len(range(0, n, s))
    total = next(p for p in range(99) if windows(n + p, k, s) >= size)
    return [size, total, (total // 2, total - total // 2)]


def kind(n, k, s):
    size, total, _pair = same(n, k, s)
    if s * (size - 1) + k < n:
        return "clamp"
    return "odd" if total % 2 else "remainder" if n % s else "divisible"


def test_each_paper_has_other_numbers_the_same_mix_and_a_true_key():
    dealt, asked = list(papers("seed", 2_000)), []
    for paper in dealt:
        valid, *others = paper.questions
        assert valid.padding == "VALID" and valid.blanks[0].right == windows(*valid.window)
        kinds = sorted(kind(*each.window) for each in others)
        assert kinds == ["clamp", "divisible", "odd", "remainder"]
        picture = paper.picture
        assert len(picture.cells) == picture.rows.window[0]
        assert len(picture.cells[0]) == picture.columns.window[0]
        for each in [*others, picture.rows, picture.columns]:
            assert [blank.right for blank in each.blanks] == same(*each.window)
            assert str(each.blanks[-1].right) in each.working[-1].text
        for each in paper.questions:
            assert any(blank.wrong for blank in each.blanks)
            for blank in each.blanks:
                assert blank.right not in blank.wrong
                assert {id for ids in blank.wrong.values() for id in ids} <= CATALOGUE.keys()
        asked.append(frozenset((each.padding, each.window) for each in paper.questions))
    assert len(set(asked)) == len(dealt)
    assert max(Counter(question for paper in asked[:300] for question in paper).values()) == 1
    assert len({paper.questions[1].kind for paper in dealt[:20]}) == 4
    assert list(papers("seed", 3)) == dealt[:3] != list(papers("another", 3))


def test_a_second_run_gives_the_same_papers_and_a_course_its_own(small_course, tmp_path):
    course = small_course

    def written(name, *options):
        padgrade("papers", tmp_path / name, "--count", 3, *options)
        return [(tmp_path / name / file).read_bytes() for file in ("papers.html", "key.html")]

    ours = written("a", "--course", course)
    assert ours == written("a", "--course", course) == written("b", "--course", course)
    assert written("c") == written("d") != ours
    assert (course / "secret_seed").read_bytes().strip() not in b"".join(ours)
    assert b"split-extra-first" in ours[1] and b"ceil" not in ours[0]


@pytest.mark.parametrize("count", [0, 2_001, "many"])
def test_a_count_out_of_range_is_refused(count, tmp_path):
    assert "--count" in padgrade("papers", tmp_path / "out", "--count", count, fails=True)
    assert not (tmp_path / "out").exists()


def test_the_key_is_not_written_among_the_students_files(tmp_path):
    padgrade("handout", tmp_path)
    assert "folder of its own" in padgrade("papers", tmp_path, "--count", 1, fails=True)


@pytest.mark.slow
@pytest.mark.parametrize("language", LANGUAGES)
def test_each_paper_and_its_key_print_on_one_page(page, language, tmp_path):
    padgrade("papers", tmp_path, "--count", 60, "--lang", language)
    for name, pages in [("papers.html", 60), ("key.html", 61)]:
        page.goto((tmp_path / name).as_uri())
        assert bool(re.search("[一-鿿]", page.inner_text("h1"))) == (language != "en")
        for size in ("A4", "Letter"):
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=size))) == pages
