"""Tells the library where PyTorch's runs begin and end, and which module each thread is in.

It takes the place of `Module.__call__`, which only chooses the module's compiled or plain form.
Hooks would be slower, and PyTorch takes other paths when it has any.
"""

import ctypes
import functools
import threading
import weakref
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Literal

from .. import _native, _recording
from . import warn


@functools.cache
def _layer(name: str) -> tuple[int, object]:
    """The address of a C string, and the string, which the library needs to last for ever."""
    text = ctypes.create_string_buffer(_native.encode(name))
    return ctypes.addressof(text), text


def _structure(root: Any) -> Iterator[object]:
    """What two models have in common if they are to share their rows."""
    for name, module in root.named_modules():
        yield name, type(module).__name__
        for setting in vars(module).values():
            items = setting if type(setting) is tuple else (setting,)
            yield from (item for item in items if type(item) is int)
    for weight in root.parameters():
        # A lazy module's parameter has no shape yet, and asking for it raises.
        yield weight.dtype, None if hasattr(weight, "materialize") else str(weight.shape)


class _Model:
    """An outermost module."""

    def __init__(self, root: Any) -> None:
        self.root = weakref.ref(root)
        self.layers: dict[int, int] = {}
        self._watched: list[object] = []
        self._misses = 0
        self._name_layers()
        # `torch.compile` wraps a model in a module of its own.
        inner = root._modules.get("_orig_mod")
        name = type(root).__name__ if inner is None else f"compiled {type(inner).__name__}"
        structure = hash(tuple(_structure(root))) % 2**64
        self.address: int = _native.attach().pytorch_model(_native.encode(name), structure)

    def _name_layers(self) -> None:
        root, layers = self.root(), {}
        modules = list(root.named_modules()) if root is not None else []
        layers.update({id(module): _layer(name)[0] for name, module in modules})
        # A later module can have the id of one that is gone.
        self._watched = [
            weakref.ref(it, functools.partial(layers.pop, id(it))) for _, it in modules
        ]
        self.layers = layers

    def layer_of_stranger(self, module: Any, outer: int | None) -> int | None:
        """It may have been added since. A module that is made for each call keeps its caller's."""
        self._misses += 1
        if self._misses.bit_count() == 1:
            self._name_layers()
        return self.layers.get(id(module), outer)


class _Thread(threading.local):
    # None outside a run, and False in one whose ops are not measured.
    model: _Model | Literal[False] | None = None

    def __init__(self) -> None:
        self.layer = ctypes.c_void_p.from_address(_native.attach().pytorch_layer())


def _passes_checks(torch: ModuleType) -> bool:
    """The library knows the arguments of these calls, and finds where PyTorch keeps them."""
    first = torch.empty(3, 7, 11, dtype=torch.float32, device="cpu")
    second = torch.empty(2, 1, 3, 1, 5, 7, dtype=torch.int64, device="cpu")
    calls = [lambda: first.as_strided([5, 2], [2, 1]), lambda: second.permute(4, 5, 1, 0, 3, 2)]
    make_call = _native.MakeCall(lambda number: calls[number]() is None or None)
    version = _native.encode(str(torch.__version__))
    keys = torch._C._dispatch_keys(first), torch._C.DispatchKeySet(torch._C.DispatchKey.Python)
    facts = first._cdata, second._cdata, *(one.raw_repr() for one in keys)
    return bool(_native.attach().pytorch_check(version, *facts, make_call))


def _keep_from_compiler(torch: ModuleType, wrappers: list[Any], helpers: list[Any]) -> None:
    """After a graph break, `torch.compile` takes on each function that is called, ours too."""
    frames = torch._C._dynamo.eval_frame
    skip, default = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
    for functions, for_their_callees in (wrappers, default), (helpers, skip):
        for function in functions:
            strategy = frames._FrameExecStrategy(skip, for_their_callees)
            frames.set_code_exec_strategy(function.__code__, strategy)


def attach(torch: ModuleType, is_late: bool) -> None:
    library, thread, modules = _native.attach(), _Thread(), torch.nn.Module
    original, is_being_compiled = modules.__call__, torch.compiler.is_dynamo_compiling
    models: dict[int, _Model] = {}

    def model_of(root: Any) -> _Model | None:
        if id(root) not in models:
            try:
                models[id(root)] = _Model(root)
            except Exception:
                # Such as a module whose `__init__` has not run. Its own call says so.
                return None
            weakref.finalize(root, models.pop, id(root), None).atexit = False
        return models[id(root)]

    def run(root: Any, given: Any, named: Any) -> Any:
        # A call that only makes a graph of the model is not one of its runs.
        is_traced = torch._C._get_tracing_state() or torch.compiler.is_compiling()
        model, has_failed = None if is_traced else model_of(root), True
        has_profiler = torch.autograd.profiler._is_profiler_enabled
        try:
            is_sampled = library.pytorch_begin(model and model.address, has_profiler)
            thread.model = model if model and is_sampled else False
            result = original(root, *given, **named)
            has_failed = False
            return result
        finally:
            thread.model = None
            library.pytorch_end(has_failed)

    # PyTorch's profiler reads `self` from this function's frame, and crashes without it.
    @functools.wraps(original)
    def call(self: Any, /, *given: Any, **named: Any) -> Any:
        model = False if is_being_compiled() else thread.model
        if model is None:
            return run(self, given, named)
        compiled = self._compiled_call_impl
        form = self._call_impl if compiled is None else compiled
        if model is False:
            return form(*given, **named)
        layer = thread.layer
        outer = layer.value
        layer.value = model.layers.get(id(self)) or model.layer_of_stranger(self, outer)
        try:
            return form(*given, **named)
        finally:
            layer.value = outer

    def resume_for_profilers() -> None:
        on_start = torch.autograd.profiler._run_on_profiler_start

        def resume() -> None:
            library.pytorch_resume()
            on_start()

        torch.autograd.profiler._run_on_profiler_start = resume

    @functools.cache
    def is_known() -> bool:
        try:
            if not _passes_checks(torch):
                return False
            helpers = [model_of, _Model.layer_of_stranger, _Thread.__init__]
            _keep_from_compiler(torch, wrappers=[call, run], helpers=helpers)
            resume_for_profilers()
            return True
        except Exception as error:
            warn("pytorch", f"PyTorch is not profiled, since it is not as expected: {error!r}")
            return False

    def switch(is_on: bool) -> None:
        if is_known():
            modules.__call__ = call if is_on else original
            library.pytorch_listen(is_on)

    _recording.switches.append(switch)
    if _recording.is_on:
        switch(True)
