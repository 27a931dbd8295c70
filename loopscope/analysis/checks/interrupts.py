"""Findings about `interrupt()`: a question that nobody got, an answer that went astray, and work done twice.

A resume runs the whole task again, and gives its answers to the calls of `interrupt()` in their order.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage

from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.mentions import own_sources
from loopscope.analysis.work import Work
from loopscope.model.interrupts import InterruptCall
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import Call, ModelSpan, NodeSpan, ToolSpan
from loopscope.values.messages import signature
from loopscope.values.plain import plain, shorten

KINDS = {
    "interrupt_swallowed": Kind(
        "interrupt() works by raising, so let its exception through. If an `except` catches it, "
        "put `except GraphBubbleUp: raise` (from langgraph.errors) before that."
    ),
    "repeated_on_resume": Kind(
        "Move the call after interrupt(), into a node of its own, or into a @task, whose result is kept."
    ),
    "answer_misrouted": Kind(
        "Call interrupt() in the same order each time that the node runs, or give each question its own node."
    ),
}
_A_TASK_EACH = (
    "Give each tool call a task of its own, with a Send for each, "
    "as create_agent and create_react_agent(version='v2') do."
)
# What catches an exception with no `except`, as a pattern for its code.
_OTHER_CATCHERS = {
    r"\breturn_exceptions\s*=\s*True": (
        "interrupt() works by raising, and return_exceptions=True makes that a result. Leave it out, "
        "or raise each result that is a GraphBubbleUp (from langgraph.errors)."
    ),
    r"\bsuppress\(": "interrupt() works by raising. Call it outside `suppress`, or suppress less.",
}
# How the exception reads once `except Exception as error` has put it into a tool's result.
_CAUGHT = re.compile(r"\(Interrupt\(value=(.*?), id='[0-9a-f]{32}'", re.DOTALL)


def of_each_task(work: Work) -> Iterator[Finding]:
    by_task: dict[str, list[NodeSpan]] = defaultdict(list)
    for attempt in work.attempts:
        by_task[attempt.task_id].append(attempt)
    calls = None
    for attempts in by_task.values():
        yield from _swallowed(work, attempts[-1])
        outcomes = (call.outcome for attempt in attempts for call in _interrupts(attempt))
        if any(attempt.status == "waiting" for attempt in attempts[:-1]) and "served" not in outcomes:
            astray = list(_misrouted(attempts))
            calls = _calls_by_task(work) if calls is None else calls
            yield from astray
            if all(found.level == "note" for found in astray):  # else it has the same cause and fix
                yield from _repeated(work, attempts, calls[attempts[0].task_id])


def _interrupts(attempt: NodeSpan) -> list[InterruptCall]:
    return [InterruptCall(**fields) for fields in attempt.interrupts]


def _at(call: InterruptCall, code: str, text: str, node: str | None, **more: Any) -> Finding:
    return Finding(code, text, node=node, call_id=call.call_id, file=call.file, line=call.line, **more)


def _swallowed(work: Work, attempt: NodeSpan) -> Iterator[Finding]:
    for call in _interrupts(attempt):
        asker, question = call.tool or attempt.node, shorten(call.question, 160)
        subject = f"{work.step.path} {asker} {call.line}"
        if call.outcome == "caught":
            then = "turned into another error" if attempt.status == "error" else "caught"
            text = (
                f"{asker} called interrupt({question}), but the exception was {then}, and nobody was asked."
            )
            fix = _fix_for_a_catch(work, attempt.node)
            yield _at(call, "interrupt_swallowed", text, attempt.node, subject=subject, own_fix=fix)
        elif call.outcome == "asked" and work.after and _nothing_asked(work):
            # It ran in a subgraph that has no checkpoints, so its record is here.
            text = f"{asker} called interrupt({question}) in a subgraph, and the graph around it caught that."
            yield _at(call, "interrupt_swallowed", f"{text} Nobody was asked.", None, subject=subject)


def _fix_for_a_catch(work: Work, node: str) -> str | None:
    sources = own_sources(work.shape, node) if work.shape and node in work.shape.parts else []
    code = "\n".join(source.text for source in sources if not source.in_library)
    fixes = [fix for pattern, fix in _OTHER_CATCHERS.items() if re.search(pattern, code)]
    return fixes[0] if len(fixes) == 1 and not re.search(r"\bexcept\b", code) else None


def _nothing_asked(work: Work) -> bool:
    return not any(task.interrupts or task.answers for task in work.history.tasks_and_calls(work.step))


def swallowed_around_a_subgraph(work: Work) -> Iterator[Finding]:
    """The subgraph still waits, and the task that ran it has finished without asking."""
    history = work.history
    for child in filter(history.next, history.child_heads(work.step)):
        for asker in (task for task in history.tasks(child) if task.interrupts and not task.finished):
            hosts = (task for task in history.tasks(work.step) if task.hosts(child))
            for host in (task for task in hosts if task.finished and not (task.interrupts or task.answers)):
                question = shorten(repr(plain(asker.interrupts[0].value)), 160)
                text = (
                    f"{asker.node} called interrupt({question}) in a subgraph, "
                    f"but the outer node {host.node} caught the exception, and nobody was asked."
                )
                subject, fix = f"{child.path} {asker.node}", _fix_for_a_catch(work, host.node)
                yield Finding("interrupt_swallowed", text, node=host.node, subject=subject, own_fix=fix)


def swallowed_into_a_result(work: Work) -> Iterator[Finding]:
    """For another program's database, which has no record of the calls of `interrupt()`."""
    if work.attempts or work.history.children(work.step):
        return
    for result in work.added:
        if isinstance(result, ToolMessage) and (caught := _CAUGHT.search(result.text[:2000])):
            text = (
                f"{result.name or 'A tool'} called interrupt({shorten(caught[1], 160)}), "
                "but the exception became its result, and nobody was asked."
            )
            about: dict[str, Any] = {"message_id": result.id, "call_id": result.tool_call_id}
            yield Finding("interrupt_swallowed", text, subject=result.id, **about)


def swallowed_into_an_error(work: Work) -> Iterator[Finding]:
    """Likewise. Such an error often quotes the one that it replaced."""
    for task in work.history.tasks(work.step) if work.failure and not work.attempts else ():
        if caught := _CAUGHT.search((task.error or "").replace("\\'", "'")[:2000]):
            text = (
                f"{task.node} called interrupt({shorten(caught[1], 160)}), "
                "but the exception was turned into another error, and nobody was asked."
            )
            yield Finding("interrupt_swallowed", text, node=task.node, subject=task.id)


def resumed_with_several_tools(work: Work) -> Iterator[Finding]:
    """Another program's database shows that a task was resumed, but not how far its tools had come."""
    results = [one for one in work.added if isinstance(one, ToolMessage) and one.name]
    if len(results) < 2 or len(results) < len(work.added) or work.attempts:
        return
    tasks = work.history.tasks(work.step)
    if len(tasks) == 1 and tasks[0].answers and not work.history.children(work.step):
        names = ", ".join(dict.fromkeys(str(result.name) for result in results))
        text = (
            f"{tasks[0].node} answered {len(results)} calls ({names}) in one task, which a resume ran again. "
            "A tool that had finished before the question ran twice. The database does not say if one had."
        )
        yield Finding("repeated_on_resume", text, own_fix=_A_TASK_EACH, own_level="note")


def _misrouted(attempts: list[NodeSpan]) -> Iterator[Finding]:
    askers: dict[tuple[str, int], InterruptCall] = {}  # by the task and number of the answer that each got
    for attempt in attempts:
        calls = _interrupts(attempt)
        answered = [call for call in calls if call.outcome == "answered"]
        for taker in answered:
            answer = taker.task, taker.number
            if (asker := askers.get(answer)) and (found := _astray(asker, taker, calls, attempt.node)):
                del askers[answer]
                yield replace(found, subject=f"{attempt.task_id} {answer}")
        taken = Counter(call.task for call in answered)
        askers.update({(call.task, taken[call.task]): call for call in calls if call.outcome == "asked"})


def _astray(
    asker: InterruptCall, taker: InterruptCall, calls: list[InterruptCall], node: str
) -> Finding | None:
    asked, taken = shorten(asker.question, 160), shorten(taker.question, 160)
    if asker.call_id != taker.call_id and any(call.call_id == asker.call_id for call in calls):
        text = (
            f"The answer to {asked}, which {_name(asker, node)} asked, was given to {_name(taker, node)}, "
            f"which asks {taken}. They share one task, and the first to reach interrupt() takes the answer."
        )
        return _at(taker, "answer_misrouted", text, node, own_fix=_A_TASK_EACH)
    if asker.question == taker.question:
        return None
    if (asker.file, asker.line) != (taker.file, taker.line) or any(
        c.question == asker.question for c in calls
    ):
        text = f"The answer to {asked} was given to the interrupt() that asks {taken}, which took its place."
        return _at(taker, "answer_misrouted", text, node)
    text = f"The answer was to {asked}, but when {node} ran again its question had become {taken}."
    fix = "Work out the question in an earlier node, so that a resume does not change what was approved."
    return _at(taker, "answer_misrouted", text, node, own_fix=fix, own_level="note")


def _name(call: InterruptCall, node: str) -> str:
    return f"{call.tool} ({call.call_id})" if call.call_id else call.tool or node


def _calls_by_task(work: Work) -> dict[str, list[Call]]:
    """A call in a subgraph without checkpoints is made again whenever a task around it is."""
    found: dict[str, list[Call]] = defaultdict(list)
    calls: list[Call] = [*work.history.journal.of(work.step.id, ToolSpan), *work.calls]
    for call in calls:
        for task_id in Namespace(call.task).task_ids:
            found[task_id].append(call)
    return found


def _repeated(work: Work, attempts: list[NodeSpan], calls: list[Call]) -> Iterator[Finding]:
    starts, node = [attempt.started for attempt in attempts], attempts[0].node
    made: dict[tuple[Any, ...], dict[int, Call]] = defaultdict(dict)  # by what was called, and by attempt
    for call in calls:
        number = max(bisect(starts, call.started) - 1, 0)
        if isinstance(call, ModelSpan) and call.output is not None:
            made[str(call.place), work.said_to(call)][number] = call
        elif isinstance(call, ToolSpan) and call.output is not None and not call.ran_a_graph:
            # Two calls of a @task function may well do the same, each of them once.
            place = [part for part in call.place if not part.startswith("#")]
            made[call.name, call.call_id or str(place), call.input][number] = call
    for what, each in made.items():
        if any(attempts[number].status == "waiting" for number in sorted(each)[:-1]):
            first, *_, last = each.values()
            times = "twice" if len(each) == 2 else f"{len(each)} times"
            cause = f"because a resume runs the whole of {node} again"
            if isinstance(first, ToolSpan):
                found = replace(_repeated_tool(work, first, times, cause), subject=f"{work.step.id} {what}")
                if any(one.call_id for attempt in attempts for one in _interrupts(attempt)):
                    found = replace(found, own_fix=_A_TASK_EACH)  # it was a tool that asked
            else:
                found = _repeated_model(work, [first, last], f"{times}, {cause}")
                found = replace(found, subject=f"{work.step.id} {node}")
            yield replace(found, node=node)


def _repeated_tool(work: Work, call: ToolSpan, times: str, cause: str) -> Finding:
    which = f"for the one call {call.call_id}" if call.call_id else "with the same input"
    text = f"{call.name} ran {times} {which}, {cause}."
    tool = work.shape.all_tools.get(call.name) if work.shape else None
    return Finding("repeated_on_resume", text, call_id=call.call_id).located(tool.source if tool else None)


def _repeated_model(work: Work, calls: list[Any], how: str) -> Finding:
    """The same reply costs only tokens. Another one is not what the person was asked about."""
    replies = {signature(work.history.journal.message(call.output)) for call in calls}
    text = f"The model was sent the same request {how}."
    if len(replies) == 1:
        return Finding("repeated_on_resume", text, own_level="note")
    return Finding("repeated_on_resume", f"{text} Its reply after the answer differs from the one before.")


WORK_CHECKS = (
    of_each_task,
    swallowed_around_a_subgraph,
    swallowed_into_a_result,
    swallowed_into_an_error,
    resumed_with_several_tools,
)
