"""Lists of item numbers as ranges.

Each step's messages are nearly the last step's, so their numbers pack into a few ranges however long the
conversation is. That keeps records and updates to the page linear in the length of a run.
"""

from collections.abc import Iterable
from itertools import chain, starmap

Ranges = list[list[int]]


def pack(numbers: Iterable[int], after: Ranges | None = None) -> Ranges:
    """`after` has the numbers that come before these, and is left as it is."""
    ranges = [*after[:-1], [*after[-1]]] if after else []
    for number in numbers:
        if ranges and ranges[-1][1] == number:
            ranges[-1][1] += 1
        else:
            ranges.append([number, number + 1])
    return ranges


def unpack(ranges: Ranges) -> list[int]:
    return list(chain.from_iterable(starmap(range, ranges)))
