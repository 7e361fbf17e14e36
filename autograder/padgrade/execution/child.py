"""The student's process: run cells and call answers at the grader's request.

It is sent no seed, no expected result and no solution, and it loads neither the judge nor the
lessons' exercises. Follow-through is the exception: once an answer has been judged
wrong, it is sent a stand-in for that one. padlib itself is here, as it is in any student's kernel.
"""

import builtins
import contextlib
import gc
import importlib
import json
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO, ClassVar

from traitlets.config import Config

import padgrade
from padgrade.diagnosis.workbench.bench import Workbench
from padgrade.diagnosis.workbench.driven import workbench
from padgrade.diagnosis.workbench.records import AnswerCode, Trace, Trial
from padgrade.execution import protocol, tuning
from padgrade.execution.kernel import Kernel, ignore
from padgrade.execution.protocol import Call, CallResult, CellResult, LookUpResult, TestResult
from padgrade.execution.seeding import Draws
from padgrade.judge import importing
from padgrade.judge.calling import StandIn, answer_in, call, replacing
from padgrade.judge.guard import hooks_installed, prepare_hooks
from padgrade.judge.outcome import MAX_TEXT, Outcome
from padgrade.judge.tested import Listing, Tested
from padlib.language import use_locale

try:
    from msgspec.json import encode as encode_quickly
except ImportError:  # WebAssembly lacks it, and so may a course's own Python
    encode_quickly = None  # type: ignore[assignment]

Reply = (
    CellResult
    | LookUpResult
    | Outcome
    | CallResult
    | TestResult
    | Listing
    | AnswerCode
    | Trial
    | Trace
)

# What the lessons' first cells import, and what NumPy loads on first use.
PRELOADED = (
    *("padlib.drawing", "padlib.widgets", "padlib.photo"),
    *("numpy.ma", "numpy.testing", "numpy.random"),
)
LOADED_ON_FIRST_USE = {
    "torch": ["torch.fx.experimental.symbolic_shapes"],  # by `backward`, and it takes a second
    "torch.optim": ["torch._dynamo"],
    "torch.testing": ["torch.distributed.tensor"],
    "pytest": ["padgrade.execution.tampering", "_pytest.junitxml", "_pytest.unittest", "readline"],
}
LAST_REPLIES = {CellResult, CallResult, TestResult}  # to a cell, an answer or a test
NO_LINE = b',"line":null'  # in most outcomes, and never a NaN
_ENCODER = json.JSONEncoder(default=vars)


class Shell(Kernel):
    """A kernel that replies to the grader's requests."""

    modules: ClassVar[dict[str, Any]] = {}  # what each name was first imported as
    bench: Workbench | None = None  # for the answer that is being diagnosed

    def check(self, *arguments: Any, **keywords: Any) -> None:
        """Run `check` only in a test. The student's own calls decide nothing, and take time."""
        if self.cell.is_test:
            from padgrade.student.checking import check

            exec("check(*a, **k)", self.user_ns | {"check": check, "a": arguments, "k": keywords})

    def reply_to(self, request: protocol.Request) -> Iterator[Reply]:
        """Carry out a request, and yield its replies."""
        match request:
            case protocol.Run():
                result = self.run(*request)
                for name, value in list(self.user_ns.items()):
                    if type(value) is ModuleType:
                        self.modules.setdefault(name, value)
                yield result
            case protocol.LookUp(name):
                value = self.user_ns.get(name)
                text = value[:MAX_TEXT] if isinstance(value, str) else None
                yield LookUpResult(name in self.user_ns, text, self.taint.taint_of(name))
            case Call():
                yield from self._call(request)
            case protocol.Experiment(setting, method, arguments):
                with self._with_stand_ins(setting):
                    if method == "read" or self.bench is None:  # each diagnosis starts so
                        answer = answer_in(self.user_ns, setting.name, setting.driver)
                        self.bench = workbench(
                            answer, setting.may_call, pickle.loads(setting.cases)
                        )
                    found = getattr(self.bench, method)(*arguments)
                    yield from found if method == "run" else [found]

    @contextlib.contextmanager
    def _with_stand_ins(self, request: Call) -> Iterator[tuple[dict[str, StandIn], bool]]:
        """Put the stand-ins in place. Yields them, and whether scratch work shadows a name."""
        self.cell.is_test, variables = False, self.user_ns
        # Scratch work such as `max = x.max()` or `F = 5`, which may have been written afterwards.
        shadowed = {
            name: value
            for name, value in (vars(builtins) | self.modules).items()
            if variables.get(name, value) is not value
            and not (name in self.user_ns_hidden or name.startswith("__"))  # such as `__name__`
        }
        shadowed.pop(request.name, None)  # an exercise may be called `sum`
        ours = {each.name: StandIn(each, variables.get(each.name)) for each in request.stand_ins}
        with replacing(variables, (shadowed if request.restore else {}) | ours):
            yield ours, bool(shadowed)

    def _call(self, request: Call) -> Iterator[Reply]:
        failures = []

        def on_error(error: BaseException) -> None:
            failures.append(self.taint.cause_of(error))

        with self._with_stand_ins(request) as (ours, shadowed), hooks_installed():
            answer = answer_in(self.user_ns, request.name, request.driver)
            for case in pickle.loads(request.cases):
                yield call(answer, case, request.may_call, on_error, request.forbid)
        yield CallResult(
            used=tuple(name for name in ours if ours[name].was_used),
            unrecorded=tuple(name for name in ours if ours[name].was_short),
            shadowed=shadowed,
            env_failure=next(filter(None, failures), None),
        )

    def run_tests(self, ids: list[str], send: Callable[[Reply], None]) -> None:
        """Run pytest, and send each function's result as it ends."""
        from padgrade.execution.tampering import WatchedSession

        def report(tested: Tested, errors: list[BaseException]) -> None:
            failure = next(filter(None, map(self.taint.cause_of, errors)), None)
            send(TestResult(tested, failure, session.take_doubt()))

        session = WatchedSession(Path.cwd(), ids, report)
        session.run()
        if not ids:
            send(session.listing())


def preload(libraries: Sequence[str]) -> None:
    """Import libraries. One that fails to is left for the code that needs it, which will say so."""
    later = (name for library in libraries for name in LOADED_ON_FIRST_USE.get(library, ()))
    for name in (*libraries, *later):
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def warm_shell() -> Shell:
    """Make a shell for many processes to start from, with all that each would load for itself."""
    for name in PRELOADED:
        importlib.import_module(name)
    shell = new_shell()
    shell.run("def _(): pass\n_()\ndel _", is_test=False)  # IPython loads more on first use
    prepare_hooks()
    gc.freeze()  # so that a process's collector does not copy, or walk, what it shares
    return shell


def new_shell() -> Shell:
    """Make the shell, with plots kept small and package installation switched off."""
    small = {"print_figure_kwargs": {"dpi": 72, "bbox_inches": None}}
    config = Config({"HistoryManager": {"enabled": False}, "InlineBackend": small})
    shell: Shell = Shell.instance(config=config)
    for magic in ("pip", "conda", "mamba", "micromamba", "uv", "matplotlib"):
        shell.register_magic_function(ignore, magic_name=magic)
    tuning.skip_unused_parser()  # which %run would load, for a notebook
    vars(padgrade).update(dict.fromkeys(padgrade.__all__, ignore), check=shell.check)
    return shell


def _as_json(reply: Reply) -> bytes:
    """Encode with msgspec, which is fast, unless it would lose a NaN or refuse a surrogate."""
    try:
        quick = b"null" if encode_quickly is None else encode_quickly(reply)
    except UnicodeError:
        quick = b"null"
    return _ENCODER.encode(reply).encode() if b"null" in quick.replace(NO_LINE, b"") else quick


def serve(shell: Shell, requests: BinaryIO, replies: BinaryIO) -> None:
    """Reply to requests until the process is killed."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # so that prints and input() reach nothing
        os.dup2(nowhere, stream)
    os.close(nowhere)
    sys.path.append(str(Path.cwd()))  # modules beside the notebook, which never hide a library
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # but for while a cell runs
    vars(os).update(system=shell.system)  # which would fail with no error
    replies.write(protocol.READY)
    replies.flush()
    setup: protocol.Setup = pickle.load(requests)
    draws = Draws(setup.draws)
    draws.install()
    if setup.modules:
        importing.install(Path.cwd(), setup.modules)

    def send(reply: Reply) -> None:
        if type(reply) in LAST_REPLIES and draws.has_drawn():
            replies.write(protocol.HAS_DRAWN)
        is_full = getattr(reply, "error", "") == MemoryError.__name__
        replies.write(protocol.NO_MEMORY if is_full else _as_json(reply) + b"\n")
        if not isinstance(reply, Trial):  # so that the grader knows which case has hung
            replies.flush()

    while True:
        request, language = pickle.load(requests)
        with use_locale(language):
            if isinstance(request, protocol.RunTests):
                shell.run_tests(request.ids, send)
            for reply in shell.reply_to(request):
                send(reply)
            replies.flush()
