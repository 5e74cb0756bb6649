"""A LiteRT delegate with a report of its own."""

import importlib
import os
import sys
from types import ModuleType

from ._native import library_path

# Each runtime's package, and its module that has `load_delegate`.
_RUNTIMES = {
    "ai_edge_litert": "ai_edge_litert.interpreter",
    "tflite_runtime": "tflite_runtime.interpreter",
    "tensorflow": "tensorflow.lite.python.interpreter",
}


def delegate(
    output: str | os.PathLike[str] | None = None,
    format: str | None = None,
    **options: str | float | bool,
) -> object:
    """A delegate that times every op and leaves the model's results as they are.

    The report is written when the delegate and its interpreter are released. It goes to `output`,
    or else to OPMETER_OUTPUT or standard error. Without `format`, the path's extension decides.
    If an earlier delegate had the same path, its report is kept as `NAME.delegate-N.EXTENSION`.
    Further options go to the delegate by name.

    Raises ValueError for a bad option, and ImportError if no runtime is installed.
    """
    given = {"output": output and os.fspath(output), "format": format, **options}
    texts = {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in given.items()
        if value is not None
    }
    return _runtime().load_delegate(library_path(), texts)


def _runtime() -> ModuleType:
    # One that the program has imported comes first, so that no second runtime gets loaded.
    for package in sorted(_RUNTIMES, key=lambda package: package not in sys.modules):
        try:
            return importlib.import_module(_RUNTIMES[package])
        except ModuleNotFoundError as error:
            if error.name != package:
                raise
    raise ImportError("opmeter.delegate() needs ai-edge-litert, tflite-runtime or tensorflow")
