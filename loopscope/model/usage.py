"""Adds up the tokens and the cost of model calls."""

from loopscope.model.spans import TOKEN_KINDS, ModelSpan, Tokens


class Usage:
    """A sum with an unknown part is unknown. A call that got no reply has no counts, and is left out."""

    def __init__(self) -> None:
        self._calls = 0
        self._counts: Tokens = dict.fromkeys(TOKEN_KINDS)
        self._lacks_counts = self._lacks_a_reply = False
        self._cost: float | None = 0.0

    def add(self, call: ModelSpan) -> None:
        if call.status != "ok" and call.tokens is None:
            self._lacks_a_reply = True
            return
        self._calls += 1
        self._lacks_counts |= call.tokens is None
        for kind, count in (call.tokens or {}).items():
            if count is not None:  # a provider leaves out the details that do not apply
                self._counts[kind] = (self._counts[kind] or 0) + count
        self._cost = None if self._cost is None or call.cost is None else self._cost + call.cost

    @property
    def tokens(self) -> Tokens | None:
        return dict(self._counts) if self._calls and not self._lacks_counts else None

    @property
    def cost(self) -> float | None:
        has_only_failures = self._lacks_a_reply and not self._calls
        return None if self._cost is None or has_only_failures else round(self._cost, 10)
