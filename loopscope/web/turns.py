"""Lets a request change a workspace between two runs of the page's script."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """Runs of the script do not wait for each other, because Streamlit may overlap them."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._drawing = 0

    @contextmanager
    def drawing(self) -> Iterator[None]:
        with self._changed:
            self._drawing += 1
        try:
            yield
        finally:
            with self._changed:
                self._drawing -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._drawing)
            yield
