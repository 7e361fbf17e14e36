from padcourse.formulas import SYMBOLS as SYMBOLS  # MOVED  # noqa
from padcourse.formulas import Node as Node  # MOVED
from padcourse.formulas import FormulaError as FormulaError  # MOVED
from padcourse.formulas import parse as parse  # MOVED
from padcourse.formulas import respelled as respelled  # MOVED
