"""The documented names and commands, and the calls in released notebooks, keep working.

Add to these lists, but remove nothing.
"""

import ast
import importlib.metadata
import inspect
import pkgutil
import re
import subprocess
import sys

import pytest
from nbconvert.preprocessors import Preprocessor

import padlib
from padgrade import check, plugin, progress
from padlib import drawing, frameworks, networks
from support import padgrade

# By module: the documented names that no released notebook calls.
NAMES = {
    "padlib": "conv_grad_x conv_grad_w avg_pool max_pool_grad avg_pool_grad",
    "padlib.networks": "Layer",
    "padlib.frameworks": "predict compare",
    "padlib.drawing": "weight_gradient",
    "padlib.sheet": "page",
    "padgrade.authoring": "exercise Group Tolerance",
}

# By module: each form of call in a released notebook. Only a keyword's name matters.
CALLS = {
    "padgrade": """
        check(name); check(name, answer); progress(name); progress(a, b, c, d, e, f, g, h)
        show_rule(id, code); rule_widget(id, code); use_examples(examples)""",
    "padlib": """
        valid_output_size(n, k, s); valid_output_size(n, k=k, s=s); same_output_size(n, s)
        same_total_padding(n, k, s); same_total_padding(n, k=k, s=s); split_padding(total)
        same_padding(n, k, s); derive(n=n, k=k, s=s); pad(x, p, mode); max_pool(x, k, s, p)
        conv(x, w, s, p); conv(x, w, padding=p); conv(x, w, strides=s, padding=p)
        conv_transpose(x, w, s, p); conv_transpose(x, w, strides=s)
        conv_transpose(x, w, strides=s, padding=p); set_language(language)""",
    "padlib.drawing": """
        case_split(n=n, k=k, s=s); last_block(n=n, k=k, s=s); ceiling(a, b); ceiling(a=a, b=b)
        convolution(x, w, strides=s, padding=p); convolution(x, w, strides=s, padding=p, cell=c)
        convolution(x, w, strides=s, padding=p, title=t); kernel_place(x, w, strides=s, place=c)
        curve(values, title); padded(x, p); padded(x, p, mode); photos(images)
        pooling(x, k=k, s=s, cell=c); staircase(n=n, k=k, s=s, total=t)
        sliding_window(n=n, k=k, s=s, step=i, paddings=p)
        sliding_window(n=n, k=k, s=s, step=i, paddings=p, d=d)
        transposed(x, w, s=s, padding=p, cell=c); transposed(x, w, s=s, padding=p, cell=c, names=n)
        windows(n=n, k=k, s=s); windows(n=n, k=k, s=s, padding=p)""",
    "padlib.widgets": """
        case_split(n=n, k=k, s=s); compare(n=n, k=k, s=s); convolution(height=h, width=w, k=k, s=s)
        dilation(n=n, k=k, s=s, d=d); network(name); pooling(n=n, k=k, s=s); practice()
        sliding_window(n=n, k=k, s=s); sliding_window(n=n, k=k, s=s, paddings=p)
        staircase(n=n, k=k, s=s); transposed(m=m, k=k, s=s); weight_gradient(n=n, k=k, s=s)""",
    "padlib.frameworks": "port(n=n, k=k, s=s)",
    "padlib.frameworks.like_torch": """
        conv2d(x, w, stride=s); conv2d(x, w, stride=s, padding=p); pad(x, p); pad(x, p, value=v)
        max_pool2d(x, k, stride=s); max_pool2d(x, k, stride=s, padding=p)""",
    "padlib.networks": "trace(n, layers)",
    "padlib.photo": "photograph()",
}

# Each command's options, and their choices.
COMMANDS = {
    "learn": "--lang en zh_TW --no-open",
    "demo": "",
    "init": "--lang en zh_TW",
    "release": "--course",
    "grade": "--course --from --jobs --timeout --force --sandbox --require-sandbox --scheduler "
    "--no-tls",
    "export": "--course --format json csv canvas moodle blackboard --sheet --column --comments "
    "--output",
    "mark": "--course --markers --from --replace",
    "feedback": "--course --format moodle canvas zip --sheet --output",
    "resolve": "--course --flag --reason",
    "open": "--course --port --no-browser",
    "adjust": "--course --by --to --question --comment --reason",
    "excuse": "--course --no-longer --reason",
    "due": "--course --for --reason",
    "rubric": "--course --mark --when --comment",
    "history": "--course",
    "undo": "--course",
    "gradescope": "--course --output",
    "doctor": "--course",
    "slides": "--lang en zh_TW",
    "key": "--course --student --output",
    "papers": "--count --course --lang en zh_TW",
    "handout": "--course --lang en zh_TW",
    "site": "--course --lang en zh_TW --pyodide",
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
PREDICTIONS = [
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
    ("tf", ["avg_pool"], ["SAME", "VALID"]),
    ("keras", ["max_pool", "avg_pool"], ["same", "valid"]),
    ("jax", ["max_pool", "avg_pool"], ["SAME", "VALID"]),
    ("torch", ["avg_pool", "avg_pool_ceil"], [1]),
    ("onnxruntime", ["avg_pool", "avg_pool_ceil"], ["SAME_UPPER", "SAME_LOWER", "VALID", 1]),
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


@pytest.mark.parametrize("module", NAMES)
def test_a_documented_name_exists(module):
    for name in NAMES[module].split():
        assert callable(pkgutil.resolve_name(f"{module}:{name}"))


@pytest.mark.parametrize("module", CALLS)
def test_a_released_notebooks_calls_are_accepted(module):
    for statement in ast.parse(inspect.cleandoc(CALLS[module])).body:
        call = statement.value
        function = pkgutil.resolve_name(f"{module}:{call.func.id}")
        inspect.signature(function).bind(*call.args, **{each.arg: None for each in call.keywords})


def test_a_figure_has_its_documented_methods(tmp_path):
    figure = drawing.windows(7, 3, 2)
    assert isinstance(figure, str) and figure.startswith("<svg")
    figure.animated(seconds=1.0).save(tmp_path / "a.svg")
    for result in (networks.trace(7, [(3, 2)]), frameworks.compare(4, 3, 2)):
        assert result.figure().startswith("<svg")


def test_importing_padlib_alone_gives_frameworks_and_networks():
    code = "import padlib; print(padlib.frameworks.__name__, padlib.networks.__name__)"
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said.split() == ["padlib.frameworks", "padlib.networks"]


def test_importing_padlib_loads_no_subpackage_but_arrays():
    code = "import padlib, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"padlib.drawing", "padlib.frameworks", "padlib.networks"} & set(loaded)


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


@pytest.mark.parametrize(("framework", "ops", "paddings"), PREDICTIONS)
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
        classes = [pkgutil.resolve_name(s) if isinstance(s, str) else s for s in steps]
        assert isinstance(steps, list) and all(map(callable, classes))
    assert plugin.RELEASE and plugin.AUTOGRADE
    assert all(issubclass(step, Preprocessor) for step in plugin.RELEASE)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_options(name):
    listed = padgrade(name, "--help").partition("Options:")[2]
    assert set(COMMANDS[name].split()) <= set(re.findall(r"[\w-]+", listed))


def test_the_version_is_given():
    assert importlib.metadata.version("padlib") in padgrade("--version")


def test_a_format_may_be_in_any_letter_case(small_course):
    said = padgrade("export", "05_padding", "--course", small_course, "--format", "CSV")
    assert "student,name,status" in said


def test_the_folders_that_learn_uses_by_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    padgrade("learn", "--no-open")
    padgrade("learn", "--no-open", "--lang", "zh_TW")
    assert {path.name for path in tmp_path.iterdir()} == {"padlib-lessons", "padlib-lessons-zh_TW"}
    monkeypatch.chdir(tmp_path / "padlib-lessons")
    assert ": 0 copied" in padgrade("learn", "--no-open")


def test_the_modules_that_the_manual_reaches_through_padlib():
    code = "import padlib; padlib.photo.photograph(), padlib.sheet.page, padlib.networks.NETWORKS"
    subprocess.run([sys.executable, "-c", code], check=True)
