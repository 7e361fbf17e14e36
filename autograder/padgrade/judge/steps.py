# TEMPORARY
from typing import Any


def rules(formula: Any) -> str:
    return str(formula.rules())


def judge_step(key: Any, formula: Any, text: object) -> Any:
    return formula.judge_text(key, text)
