"""LiteRT finds the library's accelerator by itself. This only says when it will not."""

import sys
from types import ModuleType

from . import release_of, warn, warn_of_earlier


def attach(module: ModuleType, is_late: bool) -> None:
    version = str(sys.modules["ai_edge_litert"].__version__)
    if release_of(version) < (2, 2):
        warn("litert", f"CompiledModel is not profiled in LiteRT {version}: it needs 2.2 or later.")
    elif is_late:
        warn_of_earlier("litert", module.CompiledModel)
