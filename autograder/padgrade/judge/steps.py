# TEMPORARY
from typing import Any


def rules(formula: Any) -> str:
    return str(formula.rules())
