"""Follow: where a text came from, where it was carried, and where it was lost. It calls no model."""

from loopscope.queries.follow.follower import Follower
from loopscope.queries.follow.story import Event, Story

__all__ = ["Event", "Follower", "Story"]
