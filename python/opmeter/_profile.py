"""Profiles, and what can be done with them."""

import ctypes
import functools
import html
import json
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, get_args

from ._native import Error, Object, array, check, core, encode, text_of

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]
# In the order of OPMETER_GROUP_.
Group = Literal["op", "type", "graph", "layer"]


class _FormatOptions(ctypes.Structure):
    """The first fields of opmeter_format_options."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("sort", ctypes.c_uint32),
        ("group", ctypes.c_uint32),
    )


class Profile:
    """What was recorded. While it is still being recorded, each reading is of that moment."""

    def __init__(self, recorded: Object) -> None:
        self._recorded = recorded

    def _now(self) -> Object:
        return self._recorded

    def report(self, format: str = "text", group: Group = "op") -> str:
        """Any format that is text, such as "short", "csv", "json" or "html"."""
        if group not in get_args(Group):
            raise Error(f"unknown group {group!r}; the groups are {', '.join(get_args(Group))}")
        options = _FormatOptions(ctypes.sizeof(_FormatOptions), 0, get_args(Group).index(group))
        try:
            write = core().profile_write_buffer
            return text_of(write, self._now(), encode(format), ctypes.byref(options))
        except UnicodeDecodeError:
            raise Error(f"this profile is not text in the format {format}; use save()") from None

    @property
    def data(self) -> Row:
        """The whole of the JSON report."""
        data: Row = json.loads(self.report("json"))
        return data

    @property
    def ops(self) -> list[Row]:
        """The rows of the steady state's ops, by self time, with the JSON report's keys."""
        return list(self.data["ops"])

    @property
    def spans(self) -> list[Row]:
        """As `ops`, for `opmeter.span` and other spans."""
        return list(self.data["spans"])

    @property
    def runs(self) -> list[Row]:
        """The statistics of the runs of each model and variant."""
        return list(self.data["runs"])

    def to_pandas(self, group: Group = "op") -> "pandas.DataFrame":
        """The ops as a frame. It needs pandas."""
        import pandas

        return pandas.DataFrame(json.loads(self.report("json", group))["ops"])

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Without `format`, the extension decides. `load` reads a capture, which is ".opm"."""
        check(core().profile_write(self._now(), format and encode(format), None, _path(path)))

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return self.report("short")

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and scripts stay apart from the notebook's and each other's.
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        page = html.escape(self.report("html"))
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(f"the path {path!r} holds a null byte")
    return encoded


def load(path: str | os.PathLike[str]) -> Profile:
    """Reads a capture."""
    return Profile(Object("profile", core().profile_load, _path(path)))


def sum_of(parts: list[Object]) -> Object:
    return Object("profile", core().profile_merge, *array(parts))


def _objects(profiles: Profile | Iterable[Profile]) -> list[Object]:
    listed = [profiles] if isinstance(profiles, Profile) else list(profiles)
    if not all(isinstance(one, Profile) for one in listed):
        raise TypeError("expected profiles; `opmeter.load` reads one from a file")
    return [one._now() for one in listed]


def merge(*profiles: Profile | Iterable[Profile]) -> Profile:
    """Adds profiles up. Their models stay apart, so it also sets runtimes side by side."""
    return Profile(sum_of([one for given in profiles for one in _objects(given)]))


class Diff:
    """What changed between two sets of profiles."""

    def __init__(self, compared: Object) -> None:
        self._compared = compared

    @functools.cached_property
    def data(self) -> Row:
        """All that `opmeter diff --format json` gives."""
        data: Row = json.loads(text_of(core().diff_write_buffer, self._compared, b"json", None))
        return data

    @property
    def verdict(self) -> str:
        """One of "unchanged", "regression", "improvement" and "inconclusive"."""
        return str(self.data["verdict"])

    def __repr__(self) -> str:
        return text_of(core().diff_write_buffer, self._compared, b"text", None)


def diff(base: Profile | Iterable[Profile], new: Profile | Iterable[Profile]) -> Diff:
    """Noise is measured between the profiles of a side, so give three or more if you can."""
    before, after = _objects(base), _objects(new)
    return Diff(Object("diff", core().diff_new, *array(before), *array(after), None))
