"""Run a notebook again if the machine had a fault, or if luck may have decided a verdict."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from padgrade import code
from padgrade.execution.process import CannotRun, Starved, StudentProcess
from padgrade.execution.protocol import EnvironmentFailure
from padgrade.execution.verdicts import RunVerdicts
from padgrade.formats.cells import Cell
from padgrade.formats.notes import Code

OWN_RERUNS = 7  # if the student's code draws; a tossed coin then goes unseen once in 128 times
OTHER_RERUNS = 2  # if only a test or a library does, as it will for the whole class
ORDER_RERUNS = 3  # each takes a fork server of its own

DRAWING = re.compile(r"random|\b(rand\w*|rng|secrets|uuid|sample|shuffle)\b")
# Chance that the process cannot see, and that we cannot seed.
UNSEEN = re.compile(r"(seed|rng|Random\w*)\(.*\b(time|now)\w*\(|/dev/u?random|\btf\.random")

RunTests = Callable[[list[Cell], bool], RunVerdicts]  # the flag asks for a diagnosis too


def run_fairly(run: RunTests, cells: list[Cell], process: StudentProcess) -> RunVerdicts:
    """Return the verdicts. If the machine has a fault in both of two tries, it takes the blame."""
    for _try in range(2):
        process.reset()
        for cell in cells:
            cell.outputs = []
        marked = run(cells, True)
        _try_other_draws(marked, run, cells, process)
        if not process.fault:
            break
    if process.fault:
        marked.blame(process.fault)
    return marked


def _try_other_draws(
    marked: RunVerdicts, run: RunTests, cells: list[Cell], process: StudentProcess
) -> None:
    """Blame luck for each verdict that changes when the notebook gets other random numbers."""
    for draws, hash_seed in _other_draws(cells, process):
        process.draws, process.hash_seed = draws, hash_seed
        try:
            again = run([replace(cell) for cell in cells], False)
        except Starved:
            raise
        except CannotRun:  # a long notebook has time for fewer runs
            process.forget()
            return
        for test in (cell for cell in cells if cell.grade_id in again.verdicts):
            both = marked.verdicts[test.grade_id], again.verdicts[test.grade_id]
            if both[0].share != both[1].share:
                cause = EnvironmentFailure(Code.DEPENDS_ON_LUCK, test.mark_name)
                marked.enter(test, min(both, key=lambda verdict: verdict.share), cause)


def _other_draws(cells: list[Cell], process: StudentProcess) -> Iterator[tuple[int, int]]:
    """Yield the numbers of the draws and of the hash seed for each further run, if it needs any."""
    own = [cell.source for cell in cells if cell.is_code and (cell.is_answer or cell.is_students)]
    modules = (data for name, data in process.files.items() if name.endswith(".py"))
    text = "\n".join([*own, *(data.decode(errors="replace") for data in modules)])
    reruns = OTHER_RERUNS if process.has_drawn else 0
    if UNSEEN.search(text) or (DRAWING.search(text) and (process.has_drawn or process.was_lost)):
        reruns = OWN_RERUNS
    orders = ORDER_RERUNS if any(map(may_use_hash_order, own)) else 0
    for number in range(1, max(reruns, orders) + 1):
        yield number, number if number <= orders else 0


def may_use_hash_order(source: str) -> bool:
    """Return whether a cell makes a set or a hash, other than to count, sort or compare it at once.

    The order of a set of strings is a matter of chance, and no process can see it being used.

    >>> list(map(may_use_hash_order, ["a, b = set(x)", "sorted(set(x))", "x in {'a', 'b'}"]))
    [True, False, False]
    """
    if not re.search(r"set\(|\{|hash\(", source) or not (tree := code.parse(source)):
        return False
    users = [node for node in ast.walk(tree) if not _ignores_order(node)]
    return any(_is_hashed(used) for user in users for used in ast.iter_child_nodes(user))


def _ignores_order(node: ast.AST) -> bool:
    match node:
        case ast.Compare() | ast.Call(ast.Name("len" | "sorted"), keywords=[]):
            return True
    return False


def _is_hashed(node: ast.AST) -> bool:
    match node:
        case ast.Set() | ast.SetComp() | ast.Call(ast.Name("set" | "frozenset" | "hash")):
            return True
    return False
