"""Find the calls of `check` and `progress` in a cell, and add or remove their examples."""

import ast
import re
from collections.abc import Container

from padgrade import code

ADDED = "  # added by padgrade release"
_EXAMPLES = re.compile(rf"^(from padgrade import [\w, ]+{ADDED}|use_examples\(.*)\n?", re.M)


def split_test(source: str, exercises: Container[str]) -> tuple[str, str]:
    """Split a test into the exercise of its one `check` call, if it has one, and the rest.

    >>> split_test('check("f")\\nassert g()', ["f"]), split_test("check(g)", ["f"])
    (('f', 'assert g()'), ('', 'check(g)'))
    """
    try:
        statements = [ast.unparse(statement) for statement in ast.parse(source).body]
    except SyntaxError:  # it may have magics
        return "", source
    calls = {line: re.fullmatch(r"check\('?(\w+)'?\)", line) for line in statements}
    found = {line: call[1] for line, call in calls.items() if call and call[1] in exercises}
    if len(found) != 1:
        return "", source
    return next(iter(found.values())), "\n".join(s for s in statements if s not in found)


def named(source: str, function: str = "check", in_quotes: bool = False) -> list[str]:
    """Return the names that a cell gives to `check`, or to `progress`.

    >>> named('%time check("f", g)\\nif x: padgrade.check(h)')
    ['f', 'h']
    """
    if function not in source:
        return []
    names = []
    tree = code.parse(re.sub(r"(?m)^(\s*)%time(it)? ", r"\1", source))
    for call in (node for node in ast.walk(tree or ast.Pass()) if isinstance(node, ast.Call)):
        if ast.unparse(call.func).removeprefix("padgrade.") == function:
            for argument in call.args[: 1 if function == "check" else None]:
                match argument:
                    case ast.Constant(str(name)):
                        names.append(name)
                    case ast.Name(name) if not in_quotes:
                        names.append(name)
    return names


def all_named(source: str) -> list[str]:
    """Return the names that a cell gives to either function, each once."""
    return list(dict.fromkeys(named(source) + named(source, "progress")))


def with_examples(source: str, keys: list[str]) -> str:
    """Add the imports and examples that a cell needs in order to run by itself."""
    functions = [name for name in ("check", "progress") if named(source, name)]
    functions += ["use_examples"] if keys else []
    lines = [f"from padgrade import {', '.join(functions)}{ADDED}"]
    lines += [f"use_examples({key!r})" for key in keys]
    magic = re.match(r"(%%.*\n)?", source)  # which has to stay on the first line
    assert magic
    return "\n".join([magic[0] + lines[0], *lines[1:], source[magic.end() :]])


def examples_for(source: str) -> list[str]:
    """Return the names of the exercises whose examples `with_examples` added.

    >>> examples_for(with_examples('check("f")', ['{"format":1,"name":"f"}']))
    ['f']
    """
    return re.findall(r'(?m)^use_examples\(.*?"name":"(\w+)"', source)


def without_examples(source: str) -> str:
    """Remove what `with_examples` added."""
    return _EXAMPLES.sub("", source)
