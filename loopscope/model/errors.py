"""The errors that users see. Each message names the cause and the fix."""

from collections.abc import Callable

from loopscope.privacy.policy import hide


class LoopscopeError(ValueError):
    """Bad input: a target, design, file, edit or command that cannot be used as given."""

    def __init__(self, text: str = "") -> None:
        super().__init__(hide(text))  # it may quote anything, and ends up on a page, a terminal or in a log


class StorageError(LoopscopeError):
    """A database that cannot be opened, read or written."""


class DamagedRun(LoopscopeError):
    """One run cannot be read, though its database can."""


class OptionError(LoopscopeError):
    """A design cannot be built because of one option, which the page can then point to."""

    def __init__(self, option: str, text: str) -> None:
        super().__init__(text)
        self.option = option


class WorkerGone(LoopscopeError):
    """The process that runs the graph has ended, or does not answer."""


class NeedsNewWorker(LoopscopeError):
    """A run cannot go on in its worker, and the user has yet to agree to what is lost with that."""


def text_of(value: object, show: Callable[[object], str] = str) -> str:
    """`str` or `repr` of one of the user's objects, whose own method for that may raise."""
    try:
        return show(value)
    except Exception as error:
        return f"({show.__name__}() of this {type(value).__name__} raised {type(error).__name__})"


def summary_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {text_of(error)}".removesuffix(": ")
