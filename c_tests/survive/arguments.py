"""Writes, from the headers, a bad call for each pointer, enum and struct of every function.

Usage: arguments.py HEADER OUTPUT, where HEADER is opmeter.h. arguments.c includes the output. A new
function is covered as soon as it is declared, and one that these tables cannot call correctly fails
the build or the test.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A good argument, by "function.parameter", else by "parameter", else by type. `f` is the fixture.
GOOD = {
    "profile_load.path": '"profile.opm"',
    "profile_load_bytes.bytes": "opmeter_buffer_data(f.buffer)",
    "profile_load_bytes.size": "opmeter_buffer_size(f.buffer)",
    "module_read_hlo.path": '"module.hlo"',
    "module_parse_hlo.text": "HLO",
    "module_parse_hlo.size": "strlen(HLO)",
    "cost_map_read.path": '"costs.txt"',
    "cost_map_parse.bytes": "COSTS",
    "cost_map_parse.size": "strlen(COSTS)",
    "summary_options_get_defaults.format": '"tflite"',
    "get_api.version": "OPMETER_API_VERSION",
    "context_add_counters.slot_count": "SLOTS",
    "path": '"written"',
    "format": '"text"',
    "kind": "OPMETER_EVENT_OP",
    "table": "OPMETER_TABLE_ROWS",
    "index:size_t": "0",
    "section": "0",
    "const char *": '"x"',
    "const void *": '"x"',
    "void *": "&f",
    "size_t": "1",
    "double": "1",
    "int64_t": "0",
    "uint32_t": "0",
    "uint64_t": "1",
    "const int64_t *": "slot_cycles",
    "const uint64_t *": "slot_calls",
    "const opmeter_pair *": "&pair",
    "const opmeter_profile *const *": "(const opmeter_profile *const *)&f.profile",
    "opmeter_span": "f.span",
    "opmeter_track": "f.track",
    "opmeter_event_id": "f.id",
    "opmeter_listener_id": "f.listener",
    "opmeter_write_fn": "discard",
    "opmeter_visit_fn": "visit",
    "opmeter_key_fn": "find_key",
    "opmeter_heuristic_fn": "heuristic",
    "opmeter_analytic_fn": "analytic",
    "TfLiteTelemetryProfilerStruct *": "opmeter_tflite_profiler(f.receiver)",
    "TfLiteDelegate *": "f.tflite_delegate",
}
# What a good struct has besides its size.
GOOD_FIELDS = {
    "module_op": '.op_type = {"x", 1}',
    "counter_layout_info": ".clock_ghz = 1, .op_counts = op_counts, .graph_count = 1",
}
# The pointers that the header lets be NULL in a call that returns a status.
OPTIONAL = {
    "options",
    "format",
    "model",
    "user_data",
    "calls",
    "measured",
    "key_of",
    "context_count_passes.context",
    "context_set_label.value",
    "cost_map_read.path",
    "cost_map_write.path",
    "context_set_output.path",
    "context_set_checkpoint.path",
    "context_add_listener.out",
    "context_add_tflite_receiver.out",
    "module_add_graph.out",
    "module_add_op.out",
}
# Parameters and fields that are enums, and so are checked.
ENUMS = {
    "kind",
    "phase",
    "table",
    "encoding",
    "timeline_mode",
    "clock",
    "sort",
    "group",
    "convention",
}
WRONG_SIZES = ["3", "(size_t)-8"]

Declaration = tuple[str, str]


def declarations(text: str, separator: str) -> list[Declaration]:
    """The (type, name) pairs of a parameter list or a struct's body, less function pointers."""
    matches = (re.fullmatch(r"([\w *]+[ *])(\w+)", part.strip()) for part in text.split(separator))
    return [(match[1].strip(), match[2]) for match in matches if match]


class Header:
    def __init__(self, text: str) -> None:
        text = re.sub(r"/\*.*?\*/|^#.*?$", "", text, flags=re.DOTALL | re.MULTILINE)
        text = " ".join(text.split())
        self.opaque = set(re.findall(r"typedef struct (opmeter_\w+) \1;", text))
        text = re.sub(r"\bstruct ", "", text)
        self.growable = {
            name: declarations(body, ";")
            for name, body in re.findall(r"typedef (\w+) \{ size_t struct_size;(.*?)\}", text)
        }
        self.functions = re.findall(r"(?<=[;{]) ([\w *]+[ *])opmeter_(\w+)\(([^()]*)\)(?=;)", text)
        missed = set(re.findall(r"\bopmeter_(\w+)\(", text)) - {
            name for _, name, _ in self.functions
        }
        if missed or not self.functions:
            sys.exit(f"cannot read the declarations of {sorted(missed)}")


class Function:
    def __init__(self, header: Header, result: str, name: str, parameters: str) -> None:
        self.header, self.name = header, name
        self.has_status = result.strip() == "opmeter_status"
        self.parameters = declarations(parameters, ",")

    def keys(self, kind: str, name: str) -> list[str]:
        return [f"{self.name}.{name}", f"{name}:{kind}", name, kind]

    def good(self, kind: str, name: str) -> tuple[str, str]:
        """The declaration of the parameter as a variable with a good value, and its clean-up."""
        target = kind.removeprefix("const ").rstrip(" *")
        short = target.removeprefix("opmeter_")
        for key in self.keys(kind, name):
            if key in GOOD:
                return f"{kind} {name} = {GOOD[key]};", ""
        if kind.endswith("**"):
            short = short.replace("TfLiteDelegate", "tflite_delegate")
            return (
                f"{target} *{name}_ = NULL, **{name} = &{name}_;",
                f"opmeter_{short}_free({name}_);",
            )
        if target in self.header.opaque:
            return f"{kind} {name} = f.{short};", ""
        if target in self.header.growable:
            fields = f".struct_size = sizeof {name}_, {GOOD_FIELDS.get(short, '')}"
            return f"{target} {name}_ = {{{fields}}}, *{name} = &{name}_;", ""
        if kind.endswith("*") and not kind.startswith("const"):
            return f"{target} {name}_ = {{0}}, *{name} = &{name}_;", ""
        sys.exit(f"opmeter_{self.name}: add a good value for `{kind} {name}` to {__file__}")

    def faults(self) -> Iterator[tuple[str, str]]:
        """Each statement that spoils a good call, and the outcome to expect."""
        yield "", "SUCCEEDS"
        for kind, name in self.parameters:
            target = kind.removeprefix("const ").rstrip(" *")
            if kind.endswith(("*", "_fn")):
                is_optional = not OPTIONAL.isdisjoint(self.keys(kind, name))
                yield f"{name} = NULL;", "IS_ALLOWED" if is_optional else "IS_REFUSED"
            elif name in ENUMS:
                yield f"{name} = 0x7654321;", "IS_REFUSED"
            if target in self.header.growable:
                for size in WRONG_SIZES:
                    yield f"{name}_.struct_size = {size};", "IS_REFUSED"
                if kind.startswith("const"):
                    yield from self.field_faults(name, self.header.growable[target])

    @staticmethod
    def field_faults(name: str, fields: list[Declaration]) -> Iterator[tuple[str, str]]:
        pointer = ""
        for kind, field in fields:
            if field in ENUMS:
                yield f"{name}_.{field} = 0x7654321;", "IS_REFUSED"
            elif kind == "opmeter_str":
                yield f"{name}_.{field} = (opmeter_str){{NULL, 3}};", "IS_REFUSED"
            elif kind.endswith("*"):
                pointer = field
            elif field.endswith("_count"):
                yield f"{name}_.{pointer} = NULL; {name}_.{field} = 1;", "IS_REFUSED"

    def cases(self) -> Iterator[str]:
        good = [self.good(*parameter) for parameter in self.parameters]
        names = [name for _, name in self.parameters]
        call = f"opmeter_{self.name}({', '.join(names)})"
        for fault, outcome in self.faults():
            lines = [
                f'begin_case("opmeter_{self.name}", "{fault}");',
                *(line for line, _ in good),
                fault,
            ]
            lines.append(f"expect({outcome}, {call});" if self.has_status else f"{call};")
            if self.name.endswith("_free") and not fault:
                lines.append(f"f.{self.name.removesuffix('_free')} = NULL;")
            if outcome == "IS_REFUSED":
                lines += [
                    f"CHECK(!{name}_);" for kind, name in self.parameters if kind.endswith("**")
                ]
            yield (
                "{ "
                + " ".join([*lines, *(clean_up for _, clean_up in good), "end_case();"])
                + " }\n"
            )


def main() -> None:
    umbrella = Path(sys.argv[1])
    topics = re.findall(r'^#include "(opmeter/.*?)"', umbrella.read_text(), flags=re.MULTILINE)
    header = Header("".join((umbrella.parent / topic).read_text() for topic in topics))
    functions = (Function(header, *parts) for parts in header.functions)
    Path(sys.argv[2]).write_text(
        "".join(case for function in functions for case in function.cases())
    )


if __name__ == "__main__":
    main()
