"""Holds back what Streamlit sends to a page, as a slow line or a busy browser does."""

import time
from contextlib import contextmanager

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg


class SlowLine:
    def __init__(self, page):
        """It applies from the page's next load."""
        self.page, self._held = page, None
        page.route_web_socket("**/_stcore/stream", self._connect)

    def _connect(self, browser):
        self._browser = browser
        browser.connect_to_server().on_message(self._pass_on)

    def _pass_on(self, message):
        if self._held is None:
            self._browser.send(message)
        else:
            self._held.append(message)

    @contextmanager
    def holding(self):
        self._held = []
        yield
        held, self._held = self._held, None
        for message in held:
            self._browser.send(message)

    def unseen(self, action):
        """Do something on the page, and wait until the server has drawn what follows from it."""
        before, deadline = self._runs(), time.monotonic() + 20
        action()
        while self._runs() == before:
            assert time.monotonic() < deadline, "the page's script did not run"
            self.page.wait_for_timeout(20)

    def _runs(self):
        return sum(ForwardMsg.FromString(message).HasField("script_finished") for message in self._held)
