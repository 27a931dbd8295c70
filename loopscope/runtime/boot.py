"""Starts a worker. The host runs this file with the user's interpreter.

Loopscope is not installed there, and the folder that holds it must not go on the import path: all of the
host's packages would come with it. So the one package is registered by its location.
"""

import importlib.util
import os
import signal
import sys
from multiprocessing.connection import Client
from pathlib import Path


def register_package() -> None:
    package = Path(__file__).resolve().parents[1]
    spec = importlib.util.spec_from_file_location("loopscope", package / "__init__.py")
    assert spec and spec.loader
    sys.modules["loopscope"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def main() -> None:
    # Ctrl-C reaches every process of a terminal. The host decides what it means.
    signal.signal(signal.SIGINT, lambda *_: None)
    token, _, address = os.environ.pop("LOOPSCOPE_CHANNEL").partition(" ")
    connection = Client(address)
    connection.send_bytes(token.encode())

    sys.path[:] = [entry for entry in sys.path if entry != str(Path(__file__).resolve().parent)]
    register_package()

    from loopscope.runtime.first_import import import_for_good

    import_for_good("loopscope.runtime.worker").Worker(connection).serve()


if __name__ == "__main__":
    main()
