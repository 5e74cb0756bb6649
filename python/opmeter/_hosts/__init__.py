"""The Python halves of the adapters. Each module has `attach(module, is_late)`, which gets its
host's module and whether the program had imported that before opmeter."""

import gc
import importlib
import os
from types import ModuleType

from .. import _native


def warn(host: str, message: str) -> None:
    _native.attach().warn(host.encode(), _native.encode(message))


def warn_of_earlier(host: str, kind: type) -> None:
    """Objects that exist already were not prepared, and must not go missing in silence."""
    if any(issubclass(type(one), kind) for one in gc.get_objects()):
        warn(
            host, f"each {kind.__name__} that was made before opmeter was imported is not profiled."
        )


def release_of(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in version.split(".")[:2] if number.isdigit())


def attach(name: str, adapter: str | None, module: ModuleType | None, is_late: bool) -> None:
    _native.attach()
    # OpenVINO and oneDNN read these when they first run. `opmeter run` has set them already.
    if name in ("openvino", "torch", "tensorflow") and "INTEL_LIBITTNOTIFY64" not in os.environ:
        os.environ.update(INTEL_LIBITTNOTIFY64=_native.ATTACH_PATH, ONEDNN_ITT_TASK_LEVEL="1")
    if adapter and module:
        try:
            importlib.import_module(f"{__name__}.{adapter}").attach(module, is_late)
        except Exception as error:
            warn(adapter, f"{name} is not profiled, since it is not as expected: {error!r}")
