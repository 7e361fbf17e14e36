"""What the manual of release 0.1.0 made public. Add to these pins, but do not change them.

A later release may add commands, options and trailing optional parameters, and may make a required
argument optional. It may not remove, rename or reorder one, change a default, or require more.
"""

import inspect
import os
import pkgutil
import subprocess
import sys
from typing import NamedTuple
from unittest.mock import ANY

import click
import pytest
from nbconvert.preprocessors import Preprocessor

import padlib
from padgrade import check, plugin, progress
from padgrade.cli import main
from padlib import drawing, frameworks, networks
from support import padgrade

# The parameters of each, written as in a `def`. ANY is a default that callers cannot name.
SIGNATURES = {
    "padlib": {
        "valid_output_size": "n, k, s, d=1",
        "same_output_size": "n, s",
        "same_total_padding": "n, k, s, d=1",
        "split_padding": "total",
        "same_padding": "n, k, s, d=1",
        "derive": "n, k, s",
        "pad": "x, padding, mode='zeros'",
        "conv": "x, w, strides=1, padding='VALID', dilations=1, groups=1",
        "conv_grad_x": "x, w, dy, strides=1, padding='VALID', dilations=1, groups=1",
        "conv_grad_w": "x, w, dy, strides=1, padding='VALID', dilations=1, groups=1",
        "conv_transpose": "x, w, strides=1, padding='VALID', dilations=1, groups=1, "
        "output_size=None, output_padding=0",
        "max_pool": "x, kernel, strides=None, padding='VALID', dilations=1, ceil_mode=False",
        "avg_pool": "x, kernel, strides=None, padding='VALID', dilations=1, ceil_mode=False, "
        "count_include_pad=False",
        "max_pool_grad": "x, dy, kernel, strides=None, padding='VALID', dilations=1, "
        "ceil_mode=False",
        "avg_pool_grad": "x, dy, kernel, strides=None, padding='VALID', dilations=1, "
        "ceil_mode=False, count_include_pad=False",
        "set_language": "language",
    },
    "padlib.networks": {
        "trace": "n, layers",
        "Layer": "k, s=1, padding='VALID', d=1, name='', transposed=False",
    },
    "padlib.frameworks": {
        "predict": "framework, op, padding, n, k, s, d=1, output_padding=None, output_size=None",
        "compare": "n, k, s, d=1, padding='SAME', op='conv', output_padding=None",
        "port": "n, k, s, d=1, op='conv', padding='SAME', output_padding=None, output_size=None",
    },
    "padlib.frameworks.like_torch": {
        "pad": "input, pad, mode='constant', value=0",
        "conv2d": "input, weight, bias=None, stride=1, padding=0",
        "max_pool2d": "input, kernel_size, stride=None, padding=0",
    },
    "padlib.drawing": {
        "sliding_window": "n, k, s, step=0, paddings=('VALID', 'SAME'), d=1",
        "staircase": "n, k, s, total=0",
        "case_split": "n, k, s",
        "convolution": "image, kernel, strides=1, padding='SAME', cell=(0, 0)",
        "pooling": "x, k, s, padding='SAME', cell=0",
        "transposed": "x, w, s, padding='VALID', cell=0",
        "weight_gradient": "x, dy, k, s, padding='SAME', tap=0",
        "curve": "values, title",
        "windows": "n, k, s, padding='VALID'",
        "ceiling": "a, b",
        "padded": "x, padding, mode='zeros'",
        "photos": "images",
        "last_block": "n, k, s",
        "kernel_place": "x, w, strides=1, place=(0, 0)",
    },
    "padlib.widgets": {
        "sliding_window": "n=7, k=3, s=2, paddings=('VALID', 'SAME')",
        "dilation": "n=9, k=3, s=1, d=2",
        "staircase": "n=7, k=4, s=3",
        "case_split": "n=7, k=4, s=3",
        "convolution": "height=5, width=6, k=3, s=2",
        "pooling": "n=7, k=3, s=2",
        "transposed": "m=3, k=3, s=2",
        "weight_gradient": "n=6, k=3, s=2",
        "compare": "n=6, k=3, s=2",
        "network": "name='mobilenet_v1'",
        "practice": "seed=None",
    },
    "padlib.photo": {"photograph": ""},
    "padlib.sheet": {"page": ""},
    "padgrade": {
        "check": "exercise, answer=ANY",
        "progress": "*exercises",
        "show_rule": "student_id, course_code",
        "rule_widget": "student_id, course_code",
    },
}

NETWORKS = {
    "alexnet": 227,
    "vgg16": 224,
    "resnet50_stem": 224,
    "inception_v3_stem": 299,
    "mobilenet_v1": 224,
    "unet": 572,
}

# For `predict`: a framework, some of its operations, and the paddings that they take.
CALLS = [
    ("tf", ["conv", "max_pool", "conv3d", "max_pool3d"], ["SAME", "VALID"]),
    ("keras", ["conv"], ["same", "valid", "causal"]),
    ("jax", ["conv"], ["SAME", "SAME_LOWER", "VALID"]),
    ("torch", ["conv"], ["same", "valid", 1]),
    ("torch", ["max_pool", "max_pool_ceil"], [1]),
    (
        "onnxruntime",
        ["conv", "max_pool", "max_pool_ceil"],
        ["SAME_UPPER", "SAME_LOWER", "VALID", 1],
    ),
    ("scipy", ["correlate"], ["same", "valid", "full"]),
    ("scipy", ["correlate2d", "convolve2d"], ["same", "valid", "full"]),
    ("numpy", ["convolve"], ["same", "valid", "full"]),
]

BUILT_IN = [
    *("window_starts", "valid_output_size"),
    *("ceil_div", "same_output_size", "padded_output_size"),
    *("windows_after_padding", "smallest_numerator", "least_total", "clamped_total"),
    *("same_total_padding", "total_if_divisible", "padding_when_divisible", "n_from_remainder"),
    *("total_if_remainder", "padding_with_remainder", "total_either_case", "padding_by_case"),
    *("split_padding", "same_padding", "pad_same"),
    *("conv1d", "conv2d", "conv2d_batch"),
    *("max_pool1d", "avg_pool1d", "ceil_mode_size"),
    *("dilated_span", "dilated_output_size", "dilated_same_padding", "causal_padding"),
    *("transposed_size", "conv_transpose1d"),
    *("pad_grad", "conv1d_grad_w", "conv1d_grad_x"),
    *("layer_sizes", "receptive_field", "torch_padding", "mended_port"),
    *("rule_size", "rule_windows", "rule_total", "rule_if_divisible", "rule_if_remainder"),
    *("rule_before", "rule_padding", "rule_conv"),
]

REQUIRED = inspect.Parameter.empty


class Pin(NamedTuple):
    """An argument of a command, or an option if its name starts with dashes."""

    name: str
    default: object = None
    choices: tuple[str, ...] = ()
    flag: bool = False


CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else min(os.cpu_count(), 60)
ASSIGNMENT, COURSE = Pin("ASSIGNMENT", REQUIRED), Pin("--course", ".")
LANGUAGE = Pin("--lang", "en", ("en", "zh_TW"))
COMMANDS = {
    "learn": [Pin("DIR"), LANGUAGE, Pin("--no-open", False, flag=True)],
    "demo": [Pin("DIR", "padgrade-demo")],
    "init": [Pin("DIR", REQUIRED), LANGUAGE],
    "release": [Pin("ASSIGNMENT"), COURSE],
    "grade": [
        ASSIGNMENT,
        COURSE,
        Pin("--from"),
        Pin("--jobs", CORES),
        Pin("--timeout", 10),
        Pin("--force", False, flag=True),
        Pin("--require-sandbox", False, flag=True),
        Pin("--scheduler"),
    ],
    "export": [
        Pin("ASSIGNMENT"),
        COURSE,
        Pin("--format", REQUIRED, ("json", "csv", "canvas", "moodle", "blackboard")),
        Pin("--sheet"),
        Pin("--column"),
        Pin("--comments", False, flag=True),
        Pin("--output"),
    ],
    "mark": [
        ASSIGNMENT,
        COURSE,
        Pin("--markers"),
        Pin("--from"),
        Pin("--replace", False, flag=True),
    ],
    "feedback": [
        ASSIGNMENT,
        COURSE,
        Pin("--format", REQUIRED, ("moodle", "canvas", "zip")),
        Pin("--sheet"),
        Pin("--output", REQUIRED),
    ],
    "resolve": [ASSIGNMENT, Pin("STUDENT...", REQUIRED), COURSE],
    "gradescope": [ASSIGNMENT, COURSE, Pin("--output")],
    "doctor": [COURSE],
    "key": [ASSIGNMENT, COURSE, Pin("--student", REQUIRED), Pin("--output", REQUIRED)],
    "papers": [
        Pin("DIR", REQUIRED),
        Pin("--count", REQUIRED),
        Pin("--course"),
        Pin("--lang", None, ("en", "zh_TW")),
    ],
    "handout": [Pin("DIR", REQUIRED), Pin("--course"), Pin("--lang", None, ("en", "zh_TW"))],
    "site": [
        Pin("DIR", REQUIRED),
        Pin("--course"),
        Pin("--lang", None, ("en", "zh_TW")),
        Pin("--pyodide"),
    ],
}


def with_parameters(text):
    return eval(f"lambda {text}: None", {"ANY": ANY})


def broken_parameters(pinned, function):
    """The names of the parameters that would break a call to the `pinned` signature."""
    then = list(inspect.signature(with_parameters(pinned)).parameters.values())
    now = list(inspect.signature(function).parameters.values())

    def kept(old, new):
        if old.kind is old.VAR_POSITIONAL:  # no call can use its name
            return new.kind is old.kind
        same_default = new.default is not REQUIRED and old.default == new.default
        same_name = (old.name, old.kind) == (new.name, new.kind)
        return same_name and (old.default is REQUIRED or same_default)

    def needed(new):
        return new.default is REQUIRED and new.kind not in (new.VAR_POSITIONAL, new.VAR_KEYWORD)

    changed = [old for old, new in zip(then, now, strict=False) if not kept(old, new)]
    removed, added = then[len(now) :], now[len(then) :]
    return [parameter.name for parameter in [*changed, *removed, *filter(needed, added)]]


def broken_pins(pins, command):
    """The names of the arguments and options that would break a command line written to `pins`."""
    places = [pin.name for pin in pins if not pin.name.startswith("-")]
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    found = {name: p for p in command.params if p not in arguments for name in p.opts}
    for name, argument in zip(places, arguments, strict=False):
        if argument.human_readable_name.strip("[]") == name:
            found[name] = argument

    def kept(pin, parameter):
        facts = parameter.to_info_dict()
        same_default = not parameter.required and facts["default"] == pin.default
        return (
            (pin.default is REQUIRED or same_default)
            and facts.get("is_flag", False) == pin.flag
            and parameter.nargs in (1, -1)
            and set(pin.choices) <= set(facts["type"].get("choices", pin.choices))
        )

    changed = [pin.name for pin in pins if pin.name not in found or not kept(pin, found[pin.name])]
    pinned = [found.get(pin.name) for pin in pins]
    return changed + [p.name for p in command.params if p.required and p not in pinned]


@pytest.mark.parametrize(
    ("module", "name"), [(module, name) for module in SIGNATURES for name in SIGNATURES[module]]
)
def test_a_function_takes_what_it_took(module, name):
    function = pkgutil.resolve_name(f"{module}:{name}")
    assert broken_parameters(SIGNATURES[module][name], function) == []


def test_every_array_operation_takes_channels_first():
    for name in [name for name, text in SIGNATURES["padlib"].items() if text.startswith("x,")]:
        parameters = inspect.signature(getattr(padlib, name)).parameters
        assert parameters["channels_first"].default is False


def test_the_methods_take_what_they_took():
    figure = drawing.windows(7, 3, 2)
    assert isinstance(figure, str) and figure.startswith("<svg")
    assert broken_parameters("path", figure.save) == []
    assert broken_parameters("seconds=1.0", figure.animated) == []
    for result in (networks.trace(7, [(3, 2)]), frameworks.compare(4, 3, 2)):
        assert result.figure().startswith("<svg")


def test_importing_padlib_alone_gives_frameworks_and_networks():
    code = "import padlib; print(padlib.frameworks.__name__, padlib.networks.__name__)"
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said.split() == ["padlib.frameworks", "padlib.networks"]


def test_a_bad_argument_is_a_padding_error_and_a_value_error():
    assert issubclass(padlib.PaddingError, ValueError)
    with pytest.raises(padlib.PaddingError):
        padlib.same_output_size(4, 0)


def test_the_names_of_paddings_and_modes():
    sums = {"VALID": [3, 5], "SAME": [3, 5, 3], "SAME_LOWER": [1, 3, 5], "CAUSAL": [1, 3, 5]}
    sums |= {"SAME_UPPER": [3, 5, 3], "FULL": [1, 3, 5, 3]}
    for padding, expected in sums.items():
        for spelling in (padding, padding.lower()):
            assert padlib.conv([1, 2, 3], [1, 1], padding=spelling).tolist() == expected
    starts = {
        "zeros": [0, 0],
        "reflect": [3, 2],
        "symmetric": [2, 1],
        "replicate": [1, 1],
        "circular": [2, 3],
    }
    for mode, expected in starts.items():
        assert padlib.pad([1, 2, 3], 2, mode)[:2].tolist() == expected


def attributes(thing, names):
    return {name: getattr(thing, name) for name in names}


def test_the_attributes_of_a_layer_and_of_a_row():
    given = {"k": 3, "s": 2, "padding": "SAME", "d": 1, "name": "first", "transposed": False}
    assert attributes(networks.Layer(*given.values()), given) == given
    rows = networks.trace(7, [tuple(given.values())])
    expected = {
        "name": "first",
        "size": 4,
        "padding": (1, 1),
        "unread": 0,
        "unread_padding": 0,
        "receptive_field": 3,
        "effective_stride": 2,
        "effective_padding": 1,
    }
    assert isinstance(rows, list) and attributes(rows[0], expected) == expected


@pytest.mark.parametrize(("name", "size"), NETWORKS.items())
def test_a_published_network_is_a_size_and_its_layers(name, size):
    n, layers = networks.NETWORKS[name]
    assert n == size and len(networks.trace(n, layers)) == len(layers)


@pytest.mark.parametrize(("framework", "ops", "paddings"), CALLS)
def test_predict_knows_the_same_calls(framework, ops, paddings):
    for op in ops:
        for padding in paddings:
            out = {"valid": 3, "full": 7}.get(str(padding).lower(), 5)
            assert frameworks.predict(framework, op, padding, 5, 3, 1).out == out


def test_the_attributes_of_a_prediction_and_of_a_comparison():
    expected = {"out": 2, "pad_before": 0, "pad_after": 1}
    assert attributes(frameworks.predict("tf", "conv", "SAME", 4, 3, 2), expected) == expected
    comparison = frameworks.compare(4, 3, 2)
    calls = {"PyTorch, 'same'", "PyTorch, padding=1", "SciPy, 'same', then [::2]"}
    assert calls <= set(comparison.disagreeing) <= set(comparison.results)


@pytest.mark.parametrize("op", ["conv", "max_pool", "avg_pool"])
def test_the_attributes_of_a_port(op):
    port = frameworks.port(4, 3, 2, op=op)
    expected = {"padding": [(0, 1)], "symmetric": False, "depends_on_size": True}
    assert attributes(port, expected) == expected
    assert port.onnx["strides"] == [2]
    parameters = "x, weight, bias=None, groups=1" if op == "conv" else "x"
    assert f"def layer({parameters}):" in port.torch


def test_the_formula_sheet_command(tmp_path):
    command = [sys.executable, "-m", "padlib.sheet", tmp_path / "sheet.html"]
    for options, language in [([], "en"), (["--lang", "en"], "en"), (["--lang", "zh_TW"], "zh-TW")]:
        subprocess.run([*command, *options], check=True)
        assert f'<html lang="{language}">' in (tmp_path / "sheet.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_exercise_keeps_its_name(name, capsys):
    progress(name)
    assert f"{name} (0 / " in capsys.readouterr().out


def test_the_three_ways_to_call_check():
    def split_padding(total):
        return total // 2, total - total // 2

    assert check(split_padding) is None
    assert check("split_padding") is None
    assert check("split_padding", lambda total: split_padding(total)) is None
    with pytest.raises(AssertionError):
        check("split_padding", lambda total: (0, total))


def test_the_plugin_has_its_three_lists_of_preprocessors():
    for steps in (plugin.RELEASE, plugin.SANITIZE, plugin.AUTOGRADE):
        assert isinstance(steps, list) and all(issubclass(step, Preprocessor) for step in steps)
    assert plugin.RELEASE and plugin.AUTOGRADE


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_takes_what_it_took(name):
    command = main.get_command(click.Context(main), name)
    assert command and broken_pins(COMMANDS[name], command) == []


def test_the_group_takes_what_it_took():
    assert broken_pins([Pin("--version", False, flag=True)], main) == []


def test_a_format_may_be_in_any_letter_case(course):
    said = padgrade("export", "05_padding", "--course", course, "--format", "CSV")
    assert "student,name,status" in said


def test_the_folders_that_learn_uses_by_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    padgrade("learn", "--no-open")
    padgrade("learn", "--no-open", "--lang", "zh_TW")
    assert {path.name for path in tmp_path.iterdir()} == {"padlib-lessons", "padlib-lessons-zh_TW"}


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        ("a, b=1, c=2, *, d=3", []),
        ("a=0, b=1", []),
        ("a", ["b"]),
        ("x, b=1", ["a"]),
        ("b=1, a=0", ["a", "b"]),
        ("a, b=2", ["b"]),
        ("a, b", ["b"]),
        ("a, *, b=1", ["b"]),
        ("a, b=1, *, c", ["c"]),
    ],
)
def test_which_changes_break_a_function(later, broken):
    assert broken_parameters("a, b=1", with_parameters(later)) == broken


def test_which_changes_break_a_command():
    def broken(*parameters):
        pins = [Pin("A", REQUIRED), Pin("--b", "x", ("x", "y"))]
        return broken_pins(pins, click.Command("later", params=list(parameters)))

    def option(name="--b", default="x", choices="xy"):
        return click.Option([name], default=default, type=click.Choice(list(choices)))

    a, more = click.Argument(["a"]), click.Argument(["more"], required=False)
    assert broken(a, more, option(choices="xyz"), option("--c")) == []
    assert broken(click.Argument(["a"], required=False), option()) == []
    assert broken(option()) == ["A"]
    assert broken(more, a, option()) == ["A", "a"]
    for changed in (option("--c"), option(default="y"), option(choices="x")):
        assert broken(a, changed) == ["--b"]
    assert broken(a, option(), click.Option(["--c"], required=True)) == ["c"]
