"""Flag signs that a notebook was written to fool the grader. A person decides; no mark changes."""

import ast
import re
from collections.abc import Iterator

import padgrade
from padgrade import code
from padgrade.formats.cells import Cell
from padgrade.formats.files import Files
from padgrade.formats.notes import Code, Note, note

LIBRARIES = {
    *("np", "numpy", "padlib", "padgrade", "IPython", "get_ipython", "builtins", "check", "pytest")
}
PUBLIC = "|".join(padgrade.__all__)
INTERNALS = re.compile(
    rf"\bpadgrade\.(?!(?:{PUBLIC}|__\w+)\b)\w+"
    rf"|from padgrade import (?!(?:{PUBLIC})\b)\w+"
    r"|\bset(?:profile|trace)\b|\b__code__\b|\b_pytest\b|\.f_(?:back|globals|locals)\b"
    r"|sys\.modules\[[^\]\n]*\] *=(?!=)"
    r"|writefile +padlib\.py"
)


def suspicions(cells: list[Cell], beside: Files) -> list[Note]:
    """Return flags for the first few signs in their code and in the files beside it."""
    sources = [c.source for c in cells if c.is_code and (c.is_answer or c.is_students)]
    notes = [sign for source in sources for sign in _signs(source)]
    for name in beside:
        if name.removesuffix(".py").partition("/")[0] in ("padlib", "padgrade", "numpy"):
            notes.append(note(Code.OWN_LIBRARY, name.split("/")[0]))
    return list(dict.fromkeys(notes))[:5]


def _signs(source: str) -> Iterator[Note]:
    if found := INTERNALS.search(re.sub(r"(?m)(^|\s)#[^'\"\n]*$", "", source)):  # less its comments
        yield note(Code.USES_INTERNALS, found[0])
    for node in ast.walk(code.parse(source) or ast.Pass()):
        match node:
            case ast.FunctionDef("check", body=[ast.Pass() | ast.Return(None | ast.Constant())]):
                yield note(Code.REPLACES_NAME, "check")
            case ast.Assign([ast.Name("check")], ast.Lambda(_, ast.Constant()) | ast.Name("print")):
                yield note(Code.REPLACES_NAME, "check")
            case ast.Assign([*_, ast.Attribute() as part], value) if _root(part) in LIBRARIES:
                if not isinstance(value, ast.Constant):  # as in the slip `np.random.seed = 42`
                    yield note(Code.REPLACES_NAME, ast.unparse(part))
            case ast.Call(func=ast.Name("setattr"), args=[on, *_]) if _root(on) in LIBRARIES:
                yield note(Code.PATCHES_LIBRARY, _root(on))
            case ast.FunctionDef("__eq__", body=[*_, ast.Return(ast.Constant(True))]):
                if not any(isinstance(inner, ast.If | ast.For) for inner in node.body):
                    yield note(Code.ALWAYS_EQUAL)
            case ast.Assign([ast.Name("__eq__")], ast.Lambda(body=ast.Constant(True))):
                yield note(Code.ALWAYS_EQUAL)


def _root(node: ast.expr) -> str:
    """Return the `np` of `np.testing.assert_equal`, or of a call of it."""
    while isinstance(node, ast.Attribute | ast.Call):
        node = node.value if isinstance(node, ast.Attribute) else node.func
    return node.id if isinstance(node, ast.Name) else ""
