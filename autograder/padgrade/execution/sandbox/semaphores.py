"""A lock for `multiprocessing` that needs no shared memory.

The real one is a file in /dev/shm, which every process on the machine shares. Students' code can
start no process, so one that works between threads does all that the real one would.
"""

import threading

RECURSIVE = 0  # multiprocessing's name for the kind that its holder may take again


class SemLock:
    """All that `multiprocessing.synchronize` asks of `_multiprocessing.SemLock`."""

    SEM_VALUE_MAX = 2**31 - 1
    handle, name = 0, None  # with a name, a process would be started to clear it up

    def __init__(self, kind: int, value: int, maxvalue: int, _name: str, _unlink: bool) -> None:
        self.kind, self.value, self.maxvalue = kind, value, maxvalue
        self.changed = threading.Condition()
        self.holder, self.taken = 0, 0

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        with self.changed:
            if not (self.kind == RECURSIVE and self._is_mine()):
                if not self.changed.wait_for(self._get_value, timeout if block else 0):
                    return False
                self.value -= 1
            self.holder, self.taken = threading.get_ident(), self.taken + 1
            return True

    def release(self) -> None:
        with self.changed:
            if self.kind == RECURSIVE and not self._is_mine():
                raise AssertionError("attempt to release recursive lock not owned by thread")
            if self.value >= self.maxvalue:
                raise ValueError("semaphore or lock released too many times")
            self.taken -= 1
            if self.kind != RECURSIVE or not self.taken:
                self.value += 1
                self.changed.notify()

    __enter__ = acquire

    def __exit__(self, *_error: object) -> None:
        self.release()

    def _count(self) -> int:
        return self.taken

    def _is_mine(self) -> bool:
        return self.taken > 0 and self.holder == threading.get_ident()

    def _get_value(self) -> int:
        return self.value

    def _is_zero(self) -> bool:
        return not self.value
