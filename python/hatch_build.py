"""Puts the libraries and the command from an installed opmeter into the wheel."""

import os
import re
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def glibc_minor_needed(binary: Path) -> int:
    return max(int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary.read_bytes()))


def processor(binary: Path) -> str:
    """From the ELF header, since the wheel may be for another machine."""
    return {62: "x86_64", 183: "aarch64"}[binary.read_bytes()[18]]


class NativeFiles(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if "OPMETER_PREFIX" not in os.environ:
            raise RuntimeError("OPMETER_PREFIX must name an installed opmeter: run `make wheel`")
        prefix = Path(os.environ["OPMETER_PREFIX"])
        library, command = prefix / "lib/libopmeter.so.1", prefix / "bin/opmeter"
        attach = prefix / "lib/libopmeter_attach.so"
        # Rust's standard library supports none before 2.17, whatever symbols it happens to need.
        glibc_minor = max(17, *map(glibc_minor_needed, (library, attach, command)))

        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_2_{glibc_minor}_{processor(library)}"
        build_data["force_include"][str(library)] = "opmeter/libopmeter.so"
        build_data["force_include"][str(attach)] = "opmeter/libopmeter_attach.so"
        build_data["shared_scripts"][str(command)] = "opmeter"
        build_data["extra_metadata"][str(prefix / "share/doc/opmeter/LICENSE")] = "LICENSE"
