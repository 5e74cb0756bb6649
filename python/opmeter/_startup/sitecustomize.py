"""Python imports this at start-up, since `opmeter run` puts its folder first in PYTHONPATH.

Any version of Python 3 may read it, so it keeps to old syntax.
"""

import os
import sys


def _watch_for_hosts(package: str) -> None:
    from importlib.machinery import SourceFileLoader

    watcher = type(sys)("opmeter._watch")
    watcher.__file__ = os.path.join(package, "_watch.py")
    SourceFileLoader(watcher.__name__, watcher.__file__).exec_module(watcher)
    sys.modules[watcher.__name__] = watcher
    watcher.watch()


def _start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    if sys.hexversion >= 0x030A0000 and "opmeter._watch" not in sys.modules:
        _watch_for_hosts(os.path.dirname(folder))
    # This file hid any other of its name. If there is none, `site` expects the ImportError.
    del sys.modules[__name__]
    __import__(__name__)


_start()
