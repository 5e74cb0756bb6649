"""Checks that an installed opmeter keeps every promise in a baseline. Additions are allowed.

A baseline has one fact a line, as `subject: value`: each export, each function's and typedef's
type, each constant's value, each struct's size and each field's place and type.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pycparser import c_ast, c_generator, c_parser

Facts = dict[str, str]

CC = os.environ.get("CC", "cc")
# Hosts look these up by name.
HOST_ENTRY_POINTS = {"tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"}
# Stand-ins for the standard headers, which are more than the parser can read.
STANDARD_TYPES = ["size_t", "ptrdiff_t", "intptr_t", "uintptr_t"] + [
    f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)
]


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def spell(type_node: Any) -> str:
    """A type as C writes it, without parameter names, which may change freely."""

    def forget_names(node: Any) -> None:
        if isinstance(node, c_ast.TypeDecl):
            node.declname = None
        for _, child in node.children():
            forget_names(child)

    forget_names(type_node)
    spelling = c_generator.CGenerator().visit(c_ast.Typename(None, [], None, type_node))
    return re.sub(r"\bstruct ", "", spelling).strip()


def declarations(header: str) -> list[Any]:
    preamble = "".join(f"typedef int {name};" for name in STANDARD_TYPES)
    body = re.sub(r"^#include .*", "", header, flags=re.MULTILINE)
    source = preamble + output_of(CC, "-E", "-P", "-xc", "-", text=body)
    return list(c_parser.CParser().parse(source).ext[len(STANDARD_TYPES) :])


def print_statements(header: str) -> Iterator[str]:
    """C statements that print the header's facts, so that the compiler does the arithmetic."""
    for name, value in re.findall(r"^#define (OPMETER_\w+) +(\S.*)", header, flags=re.MULTILINE):
        if value.startswith('"'):
            yield f'printf("constant {name}: %s\\n", {name});'
        else:
            yield f'printf("constant {name}: %.20Lg\\n", (long double)({name}));'
    for node in declarations(header):
        inner = node.type.type if isinstance(node.type, c_ast.TypeDecl) else node.type
        if isinstance(node.type, c_ast.FuncDecl):
            yield f'puts("function {node.name}: {spell(node.type)}");'
        elif isinstance(inner, c_ast.Struct) and inner.decls:
            struct = f"struct {inner.name}"
            yield f'printf("{struct}: %zu bytes\\n", sizeof({struct}));'
            for field in inner.decls:
                fact = f"field {inner.name}.{field.name}: at %zu, {spell(field.type)}"
                yield f'printf("{fact}\\n", offsetof({struct}, {field.name}));'
        elif isinstance(node, c_ast.Typedef):
            yield f'puts("typedef {node.name}: {spell(node.type)}");'


def parse_facts(text: str) -> Facts:
    return dict(line.split(": ", 1) for line in text.splitlines())


def whole_header(folder: Path) -> str:
    """opmeter.h, followed by the topic headers that it includes, in its order."""
    umbrella = (folder / "opmeter.h").read_text()
    topics = re.findall(r'^#include "(opmeter/.*?)"', umbrella, flags=re.MULTILINE)
    return umbrella + "".join((folder / topic).read_text() for topic in topics)


def read_facts(prefix: Path) -> Facts:
    header = whole_header(prefix / "include")
    statements = "\n".join(print_statements(header))
    source = f"#include <stdio.h>\n#include <opmeter.h>\nint main(void) {{\n{statements}\n}}"
    with tempfile.TemporaryDirectory() as folder:
        output_of(CC, f"-I{prefix}/include", "-xc", "-", "-o", Path(folder, "facts"), text=source)
        facts = parse_facts(output_of(Path(folder, "facts")))
    for line in output_of("nm", "-D", "--defined-only", prefix / "lib/libopmeter.so").splitlines():
        _, kind, name = line.split()
        facts[f"export {name}"] = kind
    return facts


def names(facts: Facts, kind: str) -> set[str]:
    return {subject.split()[1] for subject in facts if subject.split()[0] == kind}


def first_number(value: str) -> int:
    return int(re.findall(r"\d+", value)[0])


def export_faults(facts: Facts) -> Iterator[str]:
    exports, functions = names(facts, "export"), names(facts, "function")
    for name in sorted(exports - HOST_ENTRY_POINTS):
        if not name.startswith("opmeter_"):
            yield f"{name} is exported, but is neither opmeter_* nor a host's entry point"
        elif name not in functions:
            yield f"{name} is exported, but the header does not declare it"
    for name in sorted(functions - exports):
        yield f"{name} is declared, but the library does not export it"


def broken_promises(old: Facts, new: Facts) -> Iterator[str]:
    def can_grow(kind: str, name: str) -> bool:
        if kind == "struct":
            return f"field {name}.struct_size" in old
        # It counts additions to the function table, and the library accepts every earlier value.
        return (kind, name) == ("constant", "OPMETER_API_VERSION")

    for subject, value in old.items():
        kind, name = subject.split()
        if subject not in new:
            yield f"{subject} was removed"
        elif new[subject] != value:
            has_grown = can_grow(kind, name) and first_number(new[subject]) > first_number(value)
            if not has_grown:
                yield f"{subject} was `{value}` and is now `{new[subject]}`"
    # A field in what was padding cannot be told from an older caller's garbage.
    for field in sorted(names(new, "field") - names(old, "field")):
        old_size = old.get(f"struct {field.split('.')[0]}")
        if old_size and first_number(new[f"field {field}"]) < first_number(old_size):
            yield f"field {field} was added inside the struct's earlier {old_size}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="replace the baseline")
    parser.add_argument("prefix", type=Path, help="where opmeter is installed")
    parser.add_argument("baseline", type=Path)
    arguments = parser.parse_args()

    facts = read_facts(arguments.prefix)
    faults = list(export_faults(facts))
    if not arguments.update:
        faults += broken_promises(parse_facts(arguments.baseline.read_text()), facts)
    elif not faults:
        arguments.baseline.write_text("".join(f"{key}: {facts[key]}\n" for key in sorted(facts)))
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
