"""The order in which a run's thread does its work."""

import threading

from support.small_graphs import PATIENCE

from loopscope.debugger.inbox import Inbox


def test_while_work_waits_only_urgent_work_is_done_and_the_rest_keeps_its_order():
    done, ended, inbox = [], threading.Event(), Inbox(lambda: None, lambda: False)
    inbox.post(lambda: (inbox.wait_until(lambda: "urgent" in done), done.append("first")), urgent=False)
    for name in ("second", "third", "urgent"):
        inbox.post(lambda name=name: done.append(name), urgent=name == "urgent")
    inbox.post(ended.set, urgent=False)
    assert ended.wait(PATIENCE)
    assert done == ["urgent", "first", "second", "third"]


def test_work_may_be_posted_from_within_the_inbox_as_a_finalizer_would():
    ended = threading.Event()

    def expects_more():
        if not ended.is_set():
            inbox.post(ended.set, urgent=True)
        return not ended.is_set()

    inbox = Inbox(lambda: None, expects_more)
    inbox.post(lambda: None, urgent=False)
    assert ended.wait(PATIENCE)
