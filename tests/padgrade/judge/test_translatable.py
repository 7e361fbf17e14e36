"""The checker's words can be extracted, and are translated when a verdict is made."""

import gettext

import pytest
from babel.messages.extract import extract_from_dir

from padcourse.exercises.built_in import BUILT_IN
from padgrade import check
from padgrade.authoring.keys import packaged_key
from padgrade.judge.judging import judge_of
from padgrade.judge.verdict import State
from padlib import language
from support import ROOT


class Capitals(gettext.NullTranslations):
    """A language that is English in capitals, with its fields left as they are."""

    def gettext(self, message):
        parts = message.replace("}", "{").split("{")
        return "".join(f"{{{part}}}" if i % 2 else part.upper() for i, part in enumerate(parts))

    def ngettext(self, one, many, number):
        return self.gettext(one if number == 1 else many)


@pytest.fixture
def capitals(monkeypatch):
    catalogues = {"en": gettext.NullTranslations(), "capitals": Capitals()}
    monkeypatch.setattr(language, "_catalogue", catalogues.get)
    return language.use_locale("capitals")


def step(name, formula):
    key = packaged_key(BUILT_IN[name], "seed")
    return judge_of(key.exercise).judge_text(key, formula)


def test_every_declared_text_is_extracted():
    extracted = {found[2] for found in extract_from_dir(ROOT / "autograder")}
    declared = set()
    for exercise in BUILT_IN.values():
        declared |= {
            getattr(judge_of(exercise), "assumption", ""),
            *(g.name for g in exercise.groups),
        }
        for mistake in exercise.mistakes:
            declared |= {mistake.explanation, mistake.also, mistake.see[1] if mistake.see else ""}
    assert declared - extracted == {"", "VALID", "SAME"}


def test_one_process_judges_in_two_languages(capitals):
    def judged():
        return step("total_if_remainder", "k - r")

    english = judged()
    with capitals:
        translated = judged()
    assert judged() == english
    assert translated.mistake == english.mistake == "total-no-clamp"
    assert translated.advice == english.advice.upper()
    assert (translated.headline, translated.groups) == ("THIS STEP IS FALSE", {"EVERY CASE": False})
    assert "YOUR FORMULA GIVES -1" in translated.evidence
    assert "YOURS: A TOTAL OF -1, WHICH WOULD CUT CELLS OFF" in translated.picture


def test_a_verdicts_state_is_the_same_in_any_language(capitals):
    with capitals:
        blank = step("least_total", "")
        assert (blank.state, blank.title) == (State.NOT_ATTEMPTED, "least_total: NOT ATTEMPTED YET")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda a, b: None, r"RETURNED None\.\nIS A RETURN MISSING"),
        (lambda a, b: eval("ceil"), r"(?s)RAISED NameError.*THAT IS MATH\.ceil"),
    ],
)
def test_advice_is_found_in_any_language(answer, words, capitals):
    with capitals, pytest.raises(AssertionError, match=words):
        check("ceil_div", answer)
