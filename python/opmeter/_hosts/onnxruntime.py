"""Adds the library's provider to each session of ONNX Runtime, and marks its runs."""

import contextlib
import functools
import os
import weakref
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .. import _native, _recording
from . import warn, warn_of_earlier

_HOST = "onnxruntime"
_OURS, _CPU = "OpmeterExecutionProvider", "CPUExecutionProvider"
# A ModelProto whose one node, an Identity, gives the scalar float constant `x` as `y`.
_TINY_MODEL = bytes.fromhex(
    "08083a2d0a100a017812017922084964656e746974791201672a0b"
    "100122040000000042017862090a017912040a0208014202100d"
)


class _Session:
    """The library's side of one session."""

    def __init__(self, path: str | None, model: bytes | None) -> None:
        encoded, checksum = (os.fsencode(path), 0) if path else (None, zlib.crc32(model or b""))
        self.address: int = _native.attach().onnx_session(encoded, checksum)
        weakref.finalize(self, _native.attach().onnx_release, self.address).atexit = False


class _Provider:
    """Making one registers the provider and tries it out."""

    def __init__(self, ort: ModuleType) -> None:
        ort.register_execution_provider_library(_OURS, _native.ATTACH_PATH)
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Only a provider is told the address of a `RunOptions`, so they are run on this.
        self._tiny = ort.capi._pybind_state.InferenceSession(options, _TINY_MODEL, False, False)
        self._tiny.initialize_session([_OURS, _CPU], [{}, {}], set())
        self._addresses: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self.profiling_options = ort.RunOptions()
        if not self._learn(self.profiling_options, is_for_profiling=True):
            raise RuntimeError("the provider was not told of a run")

    def _learn(self, options: Any, is_for_profiling: bool) -> int:
        _native.attach().onnx_latest_options(False)
        with contextlib.suppress(Exception):
            self._tiny.run(["y"], {}, options)
        return int(_native.attach().onnx_latest_options(is_for_profiling) or 0)

    def address_of(self, options: Any) -> int:
        if options not in self._addresses and not options.terminate:
            self._addresses[options] = self._learn(options, is_for_profiling=False)
            if not self._addresses[options]:
                warn(_HOST, "some runs lack their nodes, since their RunOptions could not be used.")
        return self._addresses.get(options, 0)


def _with_ours(providers: Any, options: Any) -> tuple[list[Any], list[Any] | None]:
    providers = list(providers or [_CPU])
    names = [one if isinstance(one, str) else one[0] for one in providers]
    # The providers after the processor's are never asked, and those before it keep their order.
    at = names.index(_CPU) if _CPU in names else len(names)
    options = [*options[:at], {}, *options[at:]] if options else None
    return [*providers[:at], _OURS, *providers[at:]], options


def _variant(session: Any, feed: Any) -> bytes:
    """The shapes of the inputs, in the model's order."""
    shapes = []
    for name in session._opmeter_inputs if isinstance(feed, dict) else ():
        shape: Any = getattr(feed.get(name), "shape", None)
        with contextlib.suppress(Exception):
            shapes.append(str([*(shape() if callable(shape) else shape)]).replace(" ", ""))
    return " ".join(shapes).encode()


def attach(ort: ModuleType, is_late: bool) -> None:
    library, sessions = _native.attach(), ort.InferenceSession
    create = sessions._create_inference_session

    @functools.cache
    def provider() -> _Provider | None:
        try:
            return _Provider(ort) if library.onnx_check(ort.__version__.encode()) else None
        except Exception as error:
            warn(_HOST, f"ONNX Runtime {ort.__version__} only has its runs timed: {error}")
            return None

    @functools.wraps(create)
    def create_with_ours(self: Any, providers: Any, options: Any, *rest: Any, **named: Any) -> None:
        # It can only be registered once, and threads may make their first sessions together.
        with _recording.lock:
            has_ours = provider() is not None
        if has_ours and not providers and self._sess_options and self._sess_options.has_providers():
            warn(_HOST, "a session with providers in its SessionOptions only has its runs timed.")
        elif has_ours and isinstance(providers, list | tuple | None):
            providers, options = _with_ours(providers, options if providers else None)
        self._opmeter = _Session(self._model_path, self._model_bytes)
        try:
            create(self, providers, options, *rest, **named)
        finally:
            library.onnx_made()
        self._opmeter_inputs = [one.name for one in self.get_inputs()]
        self._providers = [name for name in self._providers if name != _OURS]
        self._provider_options.pop(_OURS, None)

    def as_a_run(run: Callable[..., Any]) -> Callable[..., Any]:
        parameters = run.__code__.co_varnames[1 : run.__code__.co_argcount]
        position = parameters.index("run_options")

        @functools.wraps(run)
        def marked(self: Any, *given: Any, **named: Any) -> Any:
            if not _recording.is_on or not hasattr(self, "_opmeter_inputs"):
                return run(self, *given, **named)
            arguments = dict(zip(parameters, given, strict=False), **named)
            options, ours = arguments.get("run_options"), provider()
            address = (
                ours.address_of(options) if ours and isinstance(options, ort.RunOptions) else 0
            )
            variant = _variant(self, arguments.get(parameters[1]))
            has_failed = True
            needs_options = library.onnx_begin(self._opmeter.address, variant, address)
            try:
                if needs_options and ours and options is None:
                    if len(given) > position:
                        given = (*given[:position], ours.profiling_options, *given[position + 1 :])
                    else:
                        named["run_options"] = ours.profiling_options
                result = run(self, *given, **named)
                has_failed = False
                return result
            finally:
                library.onnx_end(has_failed)

        return marked

    def unprofiled(run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def warning(*given: Any, **named: Any) -> Any:
            if _recording.is_on:
                warn(_HOST, f"the runs of {run.__name__} are not profiled.")
            return run(*given, **named)

        return warning

    def without_ours(list_all: Callable[[], list[Any]]) -> Callable[[], list[Any]]:
        return functools.wraps(list_all)(
            lambda: [one for one in list_all() if getattr(one, "ep_name", one) != _OURS]
        )

    runs = ["run", "run_with_ort_values", "run_with_iobinding", "run_with_ortvaluevector"]
    wrappers = {name: as_a_run(getattr(sessions, name)) for name in runs if hasattr(sessions, name)}
    if hasattr(sessions, "run_async"):
        wrappers["run_async"] = unprofiled(sessions.run_async)
    for name, wrapper in {**wrappers, "_create_inference_session": create_with_ours}.items():
        setattr(sessions, name, wrapper)
    for name in {"get_available_providers", "get_ep_devices"} & vars(ort).keys():
        setattr(ort, name, without_ours(getattr(ort, name)))
    if is_late:
        warn_of_earlier(_HOST, sessions)
