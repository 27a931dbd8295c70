"""Turns a command's result or exception into something that the page can show."""

import logging
import traceback
from collections.abc import Callable
from typing import Any

from loopscope.errors import LoopscopeError, summary_of
from loopscope.redaction import redact

Outcome = dict[str, Any]  # has either `value` or `error`
_logger = logging.getLogger("loopscope")


def outcome_of(work: Callable[[], Any]) -> Outcome:
    try:
        return {"value": work()}
    except LoopscopeError as error:
        return {"error": str(error)}
    except Exception as error:
        return {"error": unexpected(error)}


def unexpected(error: BaseException) -> str:
    _logger.error(redact("".join(traceback.format_exception(error))))
    return redact(
        f"Loopscope hit a fault of its own ({summary_of(error)}). Your run is stored, and the "
        "details are in the terminal. Reload the page to go on."
    )
