"""Recording within this process.

The process has one context, which hosts are tied to as they are made. So when a profile opens or is
reset, what the context holds is handed to those that are open, and it starts afresh.
"""

import json
import os
import threading
import time
import warnings
from collections.abc import Callable

from ._native import Error, Object, attach, check, core, encode
from ._profile import Profile, sum_of

_EVENT_DEFAULT = 1
_NOTHING = (
    "nothing was recorded. opmeter follows LiteRT, llama.cpp, PyTorch, ONNX Runtime and OpenVINO "
    "in this process, and has to be imported before their models are loaded."
)

_folder = os.environ.get("OPMETER_RUN")
lock = threading.RLock()
_open: list["profile"] = []
_warned: set[str] = set()

is_on = bool(_folder and os.path.isdir(_folder))
_is_always_on = is_on
# Adapters that cost something while nothing is recorded. They are told of each change of `is_on`.
switches: list[Callable[[bool], None]] = []


def _renew_lock() -> None:
    global lock
    lock = threading.RLock()


def _note_fork() -> None:
    for one in _open:
        one._has_forked = True


os.register_at_fork(after_in_child=_renew_lock, after_in_parent=_note_fork)


def _context() -> int:
    context: int | None = attach().context()
    if not context:
        raise Error("the profiler could not start; standard error says why")
    return context


def _snapshot() -> Object:
    return Object("profile", core().context_snapshot, _context())


def _start_afresh() -> None:
    if is_on:
        latest = _snapshot()
        for one in _open:
            one._earlier = [sum_of([*one._earlier, latest])]
        if _is_always_on and os.path.isdir(_folder or ""):
            path = os.fsencode(f"{_folder}/{os.getpid()}-{time.monotonic_ns()}.opm")
            check(core().profile_write(latest, None, None, path))
    core().context_reset(_context())


def _switch() -> None:
    global is_on
    was_on, is_on = is_on, bool(_open) or _is_always_on
    attach().set_profiling(bool(_open))
    if is_on != was_on:
        for switch in switches:
            switch(is_on)


class profile(Profile):
    """Records what every thread of the process does within a `with` block."""

    def __init__(self) -> None:
        self._earlier: list[Object] = []
        self._has_forked = False

    def __enter__(self) -> "profile":
        with lock:
            if self in _open:
                raise Error("this profile is already recording")
            _start_afresh()
            self._earlier, self._has_forked = [], False
            _open.append(self)
            _switch()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with lock:
            try:
                self._earlier = [self._now()]
            finally:
                _open.remove(self)
                _switch()
        if not failure:
            self._warn()

    def _now(self) -> Object:
        with lock:
            parts = [*self._earlier, _snapshot()] if self in _open else self._earlier
            if not parts:
                raise Error("this profile has not begun; use it in a `with` statement")
            return parts[0] if len(parts) == 1 else sum_of(parts)

    def reset(self) -> None:
        """Forgets what has been recorded so far, and goes on recording."""
        with lock:
            if self not in _open:
                raise Error("only a profile that is recording can be reset")
            _start_afresh()
            self._earlier = []

    def _warn(self) -> None:
        data = json.loads(self.report("json", "graph"))
        notes = [text for key, text in data["labels"].items() if "_warning" in key]
        phases = data, data["warmup"], data["init"]
        if not any(phase[table] for phase in phases for table in ("runs", "ops", "spans")):
            notes = notes or [_NOTHING]
        else:
            notes = [note for note in notes if note not in _warned]
        _warned.update(notes)
        if self._has_forked:
            notes.append("what child processes did is not in a profile; `opmeter run` has it.")
        if data["losses"].get("cut_by_reset"):
            notes.append("spans that were open when a profile opened or was reset are left out.")
        for note in notes:
            warnings.warn(f"opmeter: {note}", RuntimeWarning, stacklevel=3)


class span:
    """Marks the code in a `with` block. It does nothing while nothing is being recorded."""

    def __init__(self, name: str) -> None:
        self._name = encode(name)
        self._open: dict[int, list[int]] = {}

    def __enter__(self) -> None:
        name, token = self._name, 0
        if is_on:
            token = core().event_begin_n(
                attach().context(), name, len(name), _EVENT_DEFAULT, -1, -1
            )
        self._open.setdefault(threading.get_ident(), []).append(token)

    def __exit__(self, *_: object) -> None:
        # A generator can be resumed on another thread.
        tokens = self._open.get(threading.get_ident()) or next(filter(None, self._open.values()))
        if token := tokens.pop():
            core().event_end(attach().context(), token)
