from padgrade.diagnosis.explain import explain as explain  # MOVED  # noqa
from padgrade.diagnosis.explain import needs_explaining as needs_explaining  # MOVED  # noqa

# TEMPORARY, all that follows: until Key has the hooks.
from padgrade.authoring.keys import Key  # noqa
from padgrade.judge.outcome import Outcome


def _diagnosers(key):
    from padcourse.diagnosis import results, windows

    if not key.lesson:
        return []
    roles, is_personal = key.lesson.roles, hasattr(key.lesson, "rule")
    own = [windows.Windows(roles.work.name.lower(), *roles[1:])] if roles else []
    return [*own, results.describe_personal if is_personal else results.describe]


if not hasattr(Key, "diagnosers"):
    Key.diagnosers = property(_diagnosers)
    Key.small_cases = Key.exercise = property(lambda key: key.lesson)
if not hasattr(Outcome, "line"):
    Outcome.line = None


def explain_formula(verdict, key, outcomes, text, part):
    from padcourse.diagnosis import formulas

    tree, symbols, is_right = part or (None, key.formula.symbols, None)
    side = type("Side", (), {"text": text, "tree": tree})
    return formulas.explain_formula(verdict, key, outcomes, side, symbols, is_right, not part)
