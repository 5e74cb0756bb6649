"""Calls each host's adapter when the host is imported.

Under `opmeter run` every Python process loads this file by itself, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# For each of a host's modules, its adapter in `_hosts`. Those with none only need the library.
HOSTS = {
    "ai_edge_litert.compiled_model": "compiled_model",
    "ai_edge_litert.interpreter": "litert",
    "tensorflow.lite.python.interpreter": "litert",
    "tflite_runtime.interpreter": "litert",
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
    "torch": "pytorch",
    "llama_cpp": None,
    "tensorflow": None,
}


def _attach(name: str, module: ModuleType | None, is_late: bool = False) -> None:
    """With no module, prepares for one that is about to be loaded."""
    try:
        from opmeter import _hosts

        _hosts.attach(name, HOSTS[name], module, is_late)
    except Exception as error:
        # Without the command, `profile()` is where a broken install shows.
        if "OPMETER_RUN" in os.environ and module:
            print(f"opmeter: not profiling {name}: {error}", file=sys.stderr)


class _Finder:
    def __init__(self) -> None:
        self.seeking: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "opmeter":
            # One process must not have two copies, so the command's takes the place of any other.
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, __file__.removesuffix("_watch.py") + "__init__.py")
        # Other hooks, like this one, ask every finder in turn.
        if name not in HOSTS or name in self.seeking:
            return None
        self.seeking.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (it.find_spec(name, path, target) for it in finders)), None)
        finally:
            self.seeking.discard(name)
        if spec and spec.loader and spec.origin and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    """Stands for the real loader until the module runs."""

    def __init__(self, real: object) -> None:
        self.real = real

    def __getattr__(self, name: str) -> object:
        return getattr(self.real, name)

    def exec_module(self, module: ModuleType) -> None:
        name, spec = module.__name__, module.__spec__
        if spec and spec.loader is self:  # type: ignore[comparison-overlap]
            spec.loader = module.__loader__ = self.real  # type: ignore[assignment]
        if name in HOSTS:
            _attach(name, None)
        self.real.exec_module(module)  # type: ignore[attr-defined]
        if name in HOSTS:
            _attach(name, module)


_finder = _Finder()


def watch() -> None:
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
        for name in HOSTS.keys() & sys.modules.keys():
            _attach(name, sys.modules[name], is_late=True)
