"""OpenVINO loads the library's collector by itself. This only says when that will hear nothing."""

import os
from types import ModuleType

from . import release_of, warn, warn_of_earlier


def attach(module: ModuleType, is_late: bool) -> None:
    version = str(module.__version__).partition("-")[0]
    if release_of(version) < (2026, 0):
        warn("openvino", f"OpenVINO {version} is not profiled: it marks its work from 2026.0 on.")
    elif not os.environ["INTEL_LIBITTNOTIFY64"].endswith("libopmeter_attach.so"):
        warn("openvino", "OpenVINO is not profiled: INTEL_LIBITTNOTIFY64 names another collector.")
    elif is_late:
        warn_of_earlier("openvino", module.CompiledModel)
