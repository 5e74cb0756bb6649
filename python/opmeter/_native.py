"""The two libraries, and the functions of theirs that the package calls."""

import ctypes
import functools
import os
from ctypes import c_bool, c_char_p, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NoReturn

_FOLDER = os.path.dirname(os.path.abspath(__file__))
ATTACH_PATH = os.path.join(_FOLDER, "libopmeter_attach.so")

MakeCall = ctypes.CFUNCTYPE(None, c_size_t)
_STATUS, _OUT = c_uint32, ctypes.POINTER(c_void_p)
_IO_ERROR = 7

# For each function, its result and then its arguments.
_CORE: dict[str, tuple[Any, ...]] = {
    "last_error": (c_char_p,),
    "buffer_data": (c_void_p, c_void_p),
    "buffer_size": (c_size_t, c_void_p),
    "buffer_free": (None, c_void_p),
    "context_reset": (None, c_void_p),
    "context_snapshot": (_STATUS, c_void_p, _OUT),
    "event_begin_n": (c_uint64, c_void_p, c_char_p, c_size_t, c_uint32, c_int64, c_int64),
    "event_end": (None, c_void_p, c_uint64),
    "profile_load": (_STATUS, c_char_p, _OUT),
    "profile_merge": (_STATUS, c_void_p, c_size_t, _OUT),
    "profile_write": (_STATUS, c_void_p, c_char_p, c_void_p, c_char_p),
    "profile_write_buffer": (_STATUS, c_void_p, c_char_p, c_void_p, _OUT),
    "profile_free": (None, c_void_p),
    "diff_new": (_STATUS, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p, _OUT),
    "diff_write_buffer": (_STATUS, c_void_p, c_char_p, c_void_p, _OUT),
    "diff_free": (None, c_void_p),
}
_ATTACH: dict[str, tuple[Any, ...]] = {
    "enable": (None,),
    "context": (c_void_p,),
    "set_profiling": (None, c_bool),
    "saw": (None, c_char_p, c_char_p),
    "warn": (None, c_char_p, c_char_p),
    "delegate": (c_void_p,),
    "onnx_check": (c_bool, c_char_p),
    "onnx_session": (c_void_p, c_char_p, c_uint32),
    "onnx_made": (None,),
    "onnx_release": (None, c_void_p),
    "onnx_begin": (c_bool, c_void_p, c_char_p, c_void_p),
    "onnx_end": (None, c_bool),
    "onnx_latest_options": (c_void_p, c_bool),
    "pytorch_check": (c_bool, c_char_p, c_size_t, c_size_t, c_uint64, c_uint64, MakeCall),
    "pytorch_listen": (None, c_bool),
    "pytorch_layer": (c_void_p,),
    "pytorch_model": (c_void_p, c_char_p, c_uint64),
    "pytorch_begin": (c_bool, c_void_p, c_bool),
    "pytorch_resume": (None,),
    "pytorch_end": (None, c_bool),
}
# The others keep the interpreter's lock, since giving it up could cost a busy program a time slice.
_SLOW = ("context_snapshot", "profile_", "diff_")


class Error(ValueError):
    """The library refused something. Failures to read or write a file are `OSError` instead."""


class _Functions:
    def __init__(
        self, path: str, mode: int, prefix: str, types: dict[str, tuple[Any, ...]]
    ) -> None:
        quick, slow = ctypes.PyDLL(path, mode), ctypes.CDLL(path, mode)
        for name, (result, *arguments) in types.items():
            function = (slow if name.startswith(_SLOW) else quick)[prefix + name]
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)


def library_path() -> str:
    """The path of the bundled libopmeter.so."""
    return os.path.join(_FOLDER, "libopmeter.so")


@functools.cache
def core() -> Any:
    return _Functions(library_path(), ctypes.RTLD_LOCAL, "opmeter_", _CORE)


@functools.cache
def attach() -> Any:
    """Its symbols are global, so that hosts which are loaded later find its wrappers."""
    functions: Any = _Functions(ATTACH_PATH, ctypes.RTLD_GLOBAL, "opmeter_attach_", _ATTACH)
    functions.enable()
    return functions


def encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def check(status: int) -> None:
    if status:
        message = core().last_error().decode(errors="backslashreplace")
        raise (OSError if status == _IO_ERROR else Error)(message)


class Object:
    """What a call of the library's makes, which is released with this."""

    def __init__(self, kind: str, make: Any, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        self._free = getattr(core(), f"{kind}_free")
        check(make(*arguments, ctypes.byref(self._as_parameter_)))

    def __reduce__(self) -> NoReturn:
        raise TypeError("this cannot be pickled or copied; a profile can be saved and loaded")

    def __del__(self) -> None:
        self._free(self._as_parameter_)


def array(objects: list[Object]) -> tuple[object, int]:
    """The objects have to outlive it."""
    return (c_void_p * len(objects))(*(one._as_parameter_ for one in objects)), len(objects)


def text_of(write: Any, *arguments: object) -> str:
    buffer = Object("buffer", write, *arguments)
    return ctypes.string_at(core().buffer_data(buffer), core().buffer_size(buffer)).decode()
