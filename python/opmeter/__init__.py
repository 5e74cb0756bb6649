"""Profiles LiteRT, llama.cpp, PyTorch, ONNX Runtime and OpenVINO, op by op.

    with opmeter.profile() as p:
        model(inputs)
    print(p)

Import this before making interpreters, sessions and compiled models: they are prepared as they
are made.
"""

from ._delegate import delegate
from ._native import Error, library_path
from ._profile import Diff, Profile, diff, load, merge
from ._recording import profile, span
from ._watch import watch

__all__ = [
    "Diff",
    "Error",
    "Profile",
    "delegate",
    "diff",
    "library_path",
    "load",
    "merge",
    "profile",
    "span",
]

watch()
