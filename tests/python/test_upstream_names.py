"""Hostile names go through the C ABI into every format, and Python's parsers read them back."""

import csv
import ctypes
import io
import json
import random
import re
import unicodedata

import pytest

PIECES = [
    *(bytes([byte]) for byte in b",\"'\n\r\t\0\x07\x7f=+-@ \\;x\xff\xc3\x9b"),
    *(text.encode() for text in ["\x1b[2J", "\x1b]0;x\x07", "\x9b", "\u202e", "漢", "\r\n", ", "]),
    b"\xed\xa0\x80",
    b"=1+1",
    b"%s",
]
OP, DELEGATE_OP, DELEGATE_PROFILED_OP, DEFAULT = 2, 4, 8, 1
BANNER = re.compile(r"={30} [A-Za-z ]+ ={30}")

pytestmark = pytest.mark.parametrize("seed", range(25))


class Str(ctypes.Structure):
    _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t)]

    def __init__(self, text):
        super().__init__(text, len(text))


class GraphInfo(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("model", Str), ("graph", ctypes.c_int64), ("name", Str)]


class OpInfo(ctypes.Structure):
    """The start of opmeter_op_info, which the library takes as an older version of it."""

    _fields_ = [
        ("size", ctypes.c_size_t),
        ("model", Str),
        ("graph", ctypes.c_int64),
        ("op", ctypes.c_int64),
        ("op_type", Str),
        ("name", Str),
    ]


class Recording:
    """One run with a hostile model, graphs, ops, spans and passes, written in every format."""

    def __init__(self, library, seed):
        self.library = ctypes.CDLL(str(library))
        self.library.opmeter_last_error.restype = ctypes.c_char_p
        self.library.opmeter_buffer_data.restype = ctypes.c_void_p
        self.library.opmeter_run_begin_n.restype = ctypes.c_uint64
        self.random = random.Random(seed)
        self.model = self.name()
        self.ops = {}
        self.passes = {self.name() for _ in range(4)}

        context, profile = ctypes.c_void_p(), ctypes.c_void_p()
        self.check("context_new", None, ctypes.byref(context))
        self.record(context)
        self.check("context_snapshot", context, ctypes.byref(profile))
        self.call("context_free", context)
        assert self.call("profile_write", profile, b"?", None, b"-") != 0
        formats = self.call("last_error").decode().split("the formats are ")[1].split(", ")
        self.reports = {name: self.write(profile, name) for name in formats}
        self.call("profile_free", profile)

    def name(self):
        return b"".join(self.random.choices(PIECES, k=self.random.randint(1, 5)))

    def call(self, function, *arguments):
        wide = [ctypes.c_int64(value) if isinstance(value, int) else value for value in arguments]
        return getattr(self.library, f"opmeter_{function}")(*wide)

    def check(self, function, *arguments):
        assert self.call(function, *arguments) == 0, self.call("last_error")

    def record(self, context):
        model = Str(self.model)
        run = self.call("run_begin_n", context, self.model, len(self.model), 0)
        for graph in range(2):
            info = GraphInfo(ctypes.sizeof(GraphInfo), model, graph, Str(self.name()))
            self.check("context_describe_graph", context, ctypes.byref(info))
            for index, kind in enumerate([OP, OP, OP, DELEGATE_OP, DELEGATE_PROFILED_OP, DEFAULT]):
                tag, name = self.name(), self.name()
                self.call("event_add_n", context, tag, len(tag), kind, 1500, index, graph)
                if kind == OP:
                    info = OpInfo(ctypes.sizeof(OpInfo), model, graph, index, name=Str(name))
                    self.check("context_describe_op", context, ctypes.byref(info))
                    self.ops[graph, index] = (tag, name)
        for name in sorted(self.passes):
            error = self.name()
            self.call("pass_start_n", context, name, len(name))
            self.call("pass_fail_n", context, name, len(name), error, len(error))
        self.call("telemetry_report_op_event", context, self.name(), 0, 0, 1)
        self.check("context_set_label", context, b"k" + self.name(), self.name())
        self.call("run_end", context, ctypes.c_uint64(run))

    def write(self, profile, name):
        buffer = ctypes.c_void_p()
        self.check("profile_write_buffer", profile, name.encode(), None, ctypes.byref(buffer))
        report = ctypes.string_at(
            self.call("buffer_data", buffer), self.call("buffer_size", buffer)
        )
        self.call("buffer_free", buffer)
        return report


@pytest.fixture
def recording(library, seed):
    return Recording(library, seed)


def as_text(name):
    return name.decode(errors="backslashreplace")


def is_formula(cell):
    starts_one = cell.startswith(("\t", "\r")) or cell.lstrip(" \t\r\n").startswith(tuple("=+-@"))
    return starts_one and not re.fullmatch(r" ?-[0-9.]+", cell) and not BANNER.fullmatch(cell)


def guarded(cell):
    return f"'{cell}" if is_formula(cell) else cell


def test_json_gives_the_names_back(recording):
    report = json.loads(recording.reports["json"].decode())
    ops = [op for op in report["ops"] if op["kind"] == "op"]
    assert {(op["graph"], op["index"]): (op["type"], op["name"]) for op in ops} == {
        key: tuple(map(as_text, names)) for key, names in recording.ops.items()
    }
    assert {op["model"] for op in ops} == {as_text(recording.model)}
    assert {row["name"] for row in report["passes"]} == set(map(as_text, recording.passes))
    assert json.loads(recording.reports["chrome"].decode())["traceEvents"]


def test_csv_gives_the_names_back_and_no_formula(recording):
    text = io.StringIO(recording.reports["csv"].decode(), newline="")
    header, *lines = csv.reader(text, strict=True)
    assert not [cell for line in lines for cell in line if is_formula(cell)]
    rows = [dict(zip(header, line, strict=True)) for line in lines]
    ops = [row for row in rows if row["kind"] == "op"]
    assert {(int(op["graph"]), int(op["index"])): (op["type"], op["name"]) for op in ops} == {
        key: tuple(guarded(as_text(name)) for name in names) for key, names in recording.ops.items()
    }


@pytest.mark.parametrize("trim", [False, True])
def test_upstreams_csv_keeps_its_columns_and_has_no_formula(recording, trim):
    text = io.StringIO(recording.reports["tflite-csv"].decode("latin-1"), newline="")
    lines = list(csv.reader(text, strict=True, skipinitialspace=trim))
    assert not [cell for line in lines for cell in line if is_formula(cell)]
    rows = {(line[0].strip(" "), line[7].strip(" ")) for line in lines if len(line) == 8}
    for (_, index), names in recording.ops.items():
        tag, name = (name.decode("latin-1") for name in names)
        assert (guarded(tag).strip(" "), f"[{name}]:{index}".replace(",", "\t")) in rows


def test_no_terminal_escape_reaches_text(recording):
    for name in ("text", "short"):
        text = recording.reports[name].decode()
        assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} == {"\n"}
