"""Turns a command's result or exception into something that the page can show."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from loopscope.debugger.breakpoints import UnknownTool
from loopscope.model.errors import LoopscopeError, NeedsNewWorker, summary_of
from loopscope.privacy.policy import LOG, hide
from loopscope.sessions.protocol import Result


def result_of(work: Callable[[], Any]) -> Result:
    try:
        return {"value": work()}
    except UnknownTool as error:
        return {"error": str(error), "code": "unknown_tool"}
    except NeedsNewWorker as error:
        return {"error": str(error), "code": "new_worker"}
    except LoopscopeError as error:
        return {"error": str(error)}
    except (Exception, SystemExit) as error:
        return {"error": unexpected(error)}


def settled(work: Callable[[], Any]) -> Future[Any]:
    """The future of work that is done at once."""
    future: Future[Any] = Future()
    future.set_result(None)
    return then(future, lambda _: work())


def in_background(work: Callable[[], Any]) -> Future[Any]:
    """The future of work that takes too long for a request to wait for."""
    started: Future[None] = Future()
    future = then(started, lambda _: work())
    threading.Thread(target=started.set_result, args=(None,), daemon=True).start()
    return future


def then(future: Future[Any], convert: Callable[[Any], Any]) -> Future[Any]:
    """The future of what `convert` makes of a result."""
    converted: Future[Any] = Future()

    def settle(_: Future[Any]) -> None:
        try:
            converted.set_result(convert(future.result()))
        except BaseException as error:
            converted.set_exception(error)

    future.add_done_callback(settle)
    return converted


def unexpected(error: BaseException) -> str:
    LOG.error("Loopscope hit a fault of its own.", exc_info=error)
    return hide(
        f"Loopscope hit a fault of its own ({summary_of(error)}). Your run is stored, and the "
        "details are in the terminal. Reload the page to go on."
    )
