"""Makes a reading of each new UUID and each draw from `random`. What is meant to be secret is not stored."""

import os
import random
import sys
import uuid
from collections.abc import Callable
from functools import partial, wraps
from types import FrameType
from typing import Any

from loopscope.model.readings import UUID
from loopscope.runtime.instruments.scopes import current_scope
from loopscope.runtime.outside.callers import Role, past_helpers, role_of
from loopscope.runtime.outside.clock import Hook
from loopscope.runtime.outside.readings import PROCESS, note_unrecorded, notebook_of, reading

_DRAWS = ("random", "getrandbits")  # every other method of a generator is made of these
_MOST_BITS = 53  # that JSON is sure to keep in a number


class _Os:
    """What the module `uuid` has for `os`. So `uuid4` is heard of under any name."""

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)

    @staticmethod
    def urandom(size: int) -> bytes:
        caller = sys._getframe(1)
        if size != 16:
            return bytes.fromhex(reading(f"{size} random bytes", caller, lambda: os.urandom(size).hex()))
        if role_of(past_helpers(caller)) is Role.MACHINERY:
            return os.urandom(size)
        return uuid.UUID(
            reading(f"{UUID}4", caller, lambda: str(uuid.UUID(bytes=os.urandom(16), version=4)))
        ).bytes


def listen() -> list[Hook]:
    module: Any = random
    shared, seed = module._inst, random.Random.seed
    vars(uuid)["os"] = _Os()

    @wraps(seed)
    def seeding(generator: random.Random, a: Any = None, version: int = 2) -> None:
        """One that the code seeds repeats its draws, unless others draw from it too."""
        seed(generator, a, version)
        for name in _DRAWS:
            vars(generator).pop(name, None)
        if generator is shared:
            _note_a_seed(a, sys._getframe(1))
            vars(generator).update(hooks)
        elif a is None and type(generator) is random.Random:
            vars(generator).update(_hooks_of(generator))

    hooks = _hooks_of(shared)
    replaced = [Hook(getattr(random, name), hooks[name]._work) for name in _DRAWS]
    for owner in (shared, random):
        vars(owner).update(hooks)
    random.Random.seed = seeding  # type: ignore[method-assign, assignment]
    module.seed = shared.seed
    module._urandom = Hook(module._urandom, _secret)
    timed = [_timed_id(getattr(uuid, name)) for name in ("uuid1", "uuid6", "uuid7") if hasattr(uuid, name)]
    vars(uuid).update({hook.__name__: hook for hook in timed})
    return [*replaced, *timed]


def _timed_id(real: Any) -> Hook:
    def make(caller: FrameType, *given: Any, **named: Any) -> uuid.UUID:
        return uuid.UUID(reading(real.__name__, caller, lambda: str(real(*given, **named))))

    return Hook(real, make)


def _hooks_of(generator: random.Random) -> dict[str, Hook]:
    real_float, real_bits = (getattr(random.Random, name).__get__(generator) for name in _DRAWS)

    def draw(kind: str, caller: FrameType, real: Callable[[], Any]) -> Any:
        is_live = PROCESS.has_another_seed and generator is vars(random)["_inst"]
        return reading(f"{kind}{_seed()}", caller, real, is_live=is_live)

    def draw_a_float(caller: FrameType) -> float:
        return float(draw("random", caller, real_float))

    def draw_bits(caller: FrameType, k: int) -> int:
        kind = f"{k} random bits"
        if k <= _MOST_BITS:
            return int(draw(kind, caller, partial(real_bits, k)))
        return int(draw(kind, caller, lambda: hex(real_bits(k))), 16)

    return {"random": Hook(real_float, draw_a_float), "getrandbits": Hook(real_bits, draw_bits)}


def _note_a_seed(seed: Any, caller: FrameType) -> None:
    if (scope := current_scope()) and scope.notebook:
        scope.notebook.seed = "" if seed is None else f" from the seed {seed!r:.40}".replace(" in ", " ")
    elif role_of(caller) is Role.USER and notebook_of(caller)[0] is PROCESS.imports:
        PROCESS.note_a_seed(f"{seed!r:.40}", caller)


def _seed() -> str:
    """If a task sets another, it is not served the draws that it had."""
    scope = current_scope()
    return scope.notebook.seed if scope and scope.notebook else ""


def _secret(caller: FrameType, size: int) -> bytes:
    if role_of(caller := past_helpers(caller)) is Role.USER:
        note_unrecorded("a value from the module secrets", caller)
    return os.urandom(size)
