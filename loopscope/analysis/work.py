"""The work that was done from one step, as the checks of models and interrupts look at it."""

from dataclasses import dataclass
from functools import cached_property

from langchain_core.messages import AIMessage, BaseMessage

from loopscope.history.history import History
from loopscope.history.status import added_messages
from loopscope.model.channels import START
from loopscope.model.journal import Failure
from loopscope.model.shape import GraphShape
from loopscope.model.spans import ModelSpan, NodeSpan
from loopscope.model.steps import Step
from loopscope.values.messages import signature


@dataclass(frozen=True)
class Work:
    """Holds what several checks need, so that each part is read once."""

    history: History
    step: Step  # the one that it ran from
    after: Step | None  # the one that it made, unless it has failed or is waiting
    failure: Failure | None

    @cached_property
    def shape(self) -> GraphShape | None:
        return self.history.shape_of(self.step)

    @cached_property
    def attempts(self) -> list[NodeSpan]:
        return self.history.journal.of(self.step.id, NodeSpan)

    @cached_property
    def failed(self) -> list[str]:
        """The nodes that raised. A failure itself names only those of the root graph."""
        if self.failure is None:
            return []
        endings = {attempt.task_id: attempt for attempt in self.attempts}.values()
        recorded = [attempt.node for attempt in endings if attempt.status == "error"]
        stored = [task.node for task in self.history.tasks(self.step) if task.raised]
        return list(dict.fromkeys(recorded or stored or self.failure.nodes))

    @cached_property
    def calls(self) -> list[ModelSpan]:
        return self.history.journal.of(self.step.id, ModelSpan)

    @cached_property
    def added(self) -> list[BaseMessage]:
        """The messages that its nodes added. Those of an input are not the run's doing."""
        if self.after is None or self.history.ran(self.after) in ((), (START,)):
            return []
        return added_messages(self.history, self.after)

    def reply_to(self, call: ModelSpan) -> AIMessage | None:
        reply = None if call.output is None else self.history.journal.message(call.output)
        return reply if isinstance(reply, AIMessage) else None

    def said_to(self, call: ModelSpan) -> tuple[str, ...]:
        """Without ids, since a prompt that is made anew gets new ones."""
        return tuple(map(signature, self.history.journal.input_of(call)))

    def was_tried_again(self, call: ModelSpan) -> bool:
        """Its task dropped the reply, and sent the same messages again, perhaps with more after them."""
        reply, sent = self.reply_to(call), self.said_to(call)
        if reply and any(message.id == reply.id for message in self.added):
            return False
        later = (one for one in self.calls if one.task == call.task and one.place == call.place)
        return any(one.started > call.started and self.said_to(one)[: len(sent)] == sent for one in later)

    def comes_back_to(self, call: ModelSpan) -> bool:
        """Its node is the only one to run next, as when a router retries or has the model go on."""
        history, after, reply = self.history, self.after, self.reply_to(call)
        if after is None or (reply and reply.tool_calls):  # the node itself may have run those
            return False
        return history.ran(after) == history.next(after) == (call.node,)
