"""A stand-in for `grade`'s pool, so that tests share one fork server and repeat no run."""

import hashlib
import io
import pickle
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import ClassVar

from padgrade.execution.task import grade_in_worker


class InlinePool(Executor):
    """Runs each job at once, in the test's process. Students' code is still in its sandbox."""

    results: ClassVar[dict[bytes, bytes] | None] = {}  # pickled, by job; None turns the cache off

    def __init__(self, *_arguments, **_options):
        pass

    def submit(self, function, /, *arguments):
        """Return a finished future. As with a real pool, its result is a fresh copy."""
        future = Future()
        try:
            future.set_result(pickle.loads(self._run(function, arguments)))
        except Exception as error:
            future.set_exception(error)
        return future

    def _run(self, function, arguments):
        if function is not grade_in_worker or self.results is None:
            return pickle.dumps(function(*arguments))
        key = _job_key(*arguments)
        if key not in self.results:
            self.results[key] = pickle.dumps(function(*arguments))
        return self.results[key]


def _job_key(files, task, notebooks, chosen=()):
    """Return a digest of all that a result depends on. The course's path is not part of that."""
    pickled = io.BytesIO()
    pickler = pickle.Pickler(pickled)
    pickler.fast = True  # so that equal values give equal bytes, whichever objects they share
    pickler.dump((files, replace(pickle.loads(task), course=""), list(notebooks), list(chosen)))
    return hashlib.sha256(pickled.getvalue()).digest()
