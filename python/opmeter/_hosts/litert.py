"""Puts the delegate first in each `Interpreter` of LiteRT, tflite-runtime or TensorFlow."""

import functools
import sys
from types import ModuleType
from typing import Any

from .. import _native
from . import warn_of_earlier


class _Delegate:
    def __init__(self, address: int) -> None:
        self._address = address

    def _get_native_delegate_pointer(self) -> int:
        return self._address


def _with_ours(delegates: Any, package: str) -> Any:
    theirs = list(delegates or ())
    # With two of opmeter's delegates, an interpreter would be in the report twice.
    if any(hasattr(getattr(one, "_library", None), "opmeter_version") for one in theirs):
        return theirs
    version = str(getattr(sys.modules[package], "__version__", "(no version)"))
    _native.attach().saw(package.encode(), _native.encode(version))
    address = _native.attach().delegate()
    return [_Delegate(address), *theirs] if address else theirs


def attach(module: ModuleType, is_late: bool) -> None:
    original, package = module.Interpreter.__init__, module.__name__.partition(".")[0]
    position = original.__code__.co_varnames.index("experimental_delegates")
    if not hasattr(module.Delegate, "_get_native_delegate_pointer"):
        raise AttributeError("its delegates have no _get_native_delegate_pointer")

    @functools.wraps(original)
    def make(*given: Any, **named: Any) -> None:
        if len(given) > position:
            given = (
                *given[:position],
                _with_ours(given[position], package),
                *given[position + 1 :],
            )
        else:
            delegates = named.get("experimental_delegates")
            named["experimental_delegates"] = _with_ours(delegates, package)
        original(*given, **named)

    module.Interpreter.__init__ = make
    if is_late:
        warn_of_earlier("litert", module.Interpreter)
