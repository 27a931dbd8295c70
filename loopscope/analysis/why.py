"""Says why the nodes of a step were scheduled, or why the run stopped. It never guesses."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import takewhile

from loopscope.analysis.chat import last_reply, open_calls
from loopscope.analysis.router_inputs import what_the_router_got
from loopscope.history.history import History
from loopscope.history.routes import Route, last_run_step, routes_into
from loopscope.history.writes import was_ignored
from loopscope.model.channels import END, START, is_a_hook
from loopscope.model.shape import AGENT_MODULES, DESIGN_MODULE, DRAWN_ROUTER, Source
from loopscope.model.steps import Step
from loopscope.values.plain import counted

# Routers of the agent loops, whose rules are known: theirs can be given as a concrete reason.
_LOOP_MODULES = (*AGENT_MODULES, DESIGN_MODULE)
_HEED_JUMPS = ("jump_edge", "model_to_tools", "model_to_model")
_NOTHING_LEFT = "no node is left to run"


@dataclass(frozen=True)
class Explanation:
    node: str  # END for the reason that the run stopped
    kind: str  # edge, router, send, goto, join, end, input, edit or unknown
    text: str
    source: Source | None = None  # the router's


def reasons(history: History, step: Step) -> list[Explanation]:
    upcoming = Counter(history.next(step))
    if not upcoming and history.snapshot(step).open_ends:  # it may not have stopped
        return []
    origin = last_run_step(history, step)
    if origin.source == "input":
        return [Explanation(node, "input", "the run was given its input") for node in upcoming]
    if any(s.source == "update" for s in takewhile(lambda s: s != origin, history.ancestors(step))):
        return [
            Explanation(node, "edit", "routed again after the state was edited") for node in upcoming or [END]
        ]
    routes = routes_into(history, origin)
    if not upcoming and (earlier := _before_the_middleware(history, origin, routes)):
        return [earlier]
    found = []
    for node, tasks in (upcoming or {END: 1}).items():
        leading = [route for route in routes if route.target == node]
        joined = list(dict.fromkeys(route.source for route in leading if route.kind == "join"))
        others = [_reason(history, origin, one, tasks) for one in _distinct(leading) if one.kind != "join"]
        found += [*_join(node, joined), *others] or [_earlier(history, origin, node)]
    if astray := [route for route in routes if _is_no_node(history, origin, route)]:
        found = [one for one in found if one.text != _NOTHING_LEFT]
        found += [_reason(history, origin, route, 1) for route in astray]
    return list(dict.fromkeys(found))


def _distinct(routes: list[Route]) -> list[Route]:
    """A thousand Sends, or the tasks that they began, have one reason."""
    ways = {(r.source, r.kind, r.is_send, r.router and r.router.name, r.choice): r for r in routes}
    return list(ways.values())


def _before_the_middleware(history: History, step: Step, routes: list[Route]) -> Explanation | None:
    """Why an agent stopped, if only middleware that decided nothing has run since that was settled."""
    last = step
    while _only_passed_on(history, step, routes) and (parent := history.parent(step)):
        step, hook = last_run_step(history, parent), routes[0].source
        routes = [route for route in routes_into(history, step) if route.target == hook]
    if step == last or len(routes) != 1:
        return None
    route, (reply, results) = routes[0], last_reply(history.snapshot(step).messages)
    if route.kind not in ("edge", "unknown"):
        return replace(_reason(history, step, route, 1), node=END)
    if route.kind == "unknown":
        text = f"only middleware ran after {route.source}"
        ending = ", and the last message has no tool calls" * bool(
            reply and not (reply.tool_calls or results)
        )
        return Explanation(END, "unknown", text + ending)
    if reply and not reply.tool_calls:
        return Explanation(END, "end", "the last message has no tool calls, and the agent has no tools")
    return Explanation(END, "end", f"{route.source} leads only to middleware, and then to the end")


def _only_passed_on(history: History, step: Step, routes: list[Route]) -> bool:
    """A middleware's node did not jump, and the loop's own router does not follow it."""
    if len(routes) != 1 or not is_a_hook(routes[0].source):
        return False
    route, jump = routes[0], history.snapshot(step).values.get("jump_to")
    if route.kind == "router":  # a jump to the tools is ignored if no call is open
        return bool(route.router and route.router.function == "jump_edge" and jump in (None, "tools"))
    return route.kind in ("edge", "end") or (route.kind == "unknown" and not jump)


def _is_no_node(history: History, step: Step, route: Route) -> bool:
    """LangGraph ignores such a route. A node that did run may have been renamed since."""
    shape = history.shape_of(step)
    if shape is None:
        return route.is_send and was_ignored(history, step, route)
    return route.target not in (END, *shape.parts, *history.next(step))


def _join(node: str, sources: list[str]) -> list[Explanation]:
    names = " and ".join(sources) + (" were" if len(sources) > 1 else " was")
    return [Explanation(node, "join", f"join: {names} the last of its sources to finish")] if sources else []


def _reason(history: History, step: Step, route: Route, tasks: int) -> Explanation:
    source = "the start" if route.source == START else route.source
    if _is_no_node(history, step, route):
        return Explanation(
            END, "end", f"{source} went to {route.target!r}, which is no node, so nothing runs"
        )
    if route.kind == "edge":
        return Explanation(route.target, "edge", f"fixed edge from {source}")
    if route.kind == "end":
        return Explanation(END, "end", f"{source} leads to no other node")
    sent = (
        f", with one Send for each of {counted(tasks, 'task')}"
        if route.is_send and tasks > 1
        else ", with a Send" * route.is_send
    )
    kind = "send" if route.is_send else route.kind
    if route.kind == "goto":
        return Explanation(route.target, kind, f"{source} returned Command(goto={route.target!r}){sent}")
    if route.kind == "unknown":
        if route.target == END:
            return Explanation(END, kind, f"{source} scheduled nothing")
        return Explanation(
            route.target,
            kind,
            f"scheduled by {source}"
            + (sent or "; a checkpoint does not say whether by an edge, a router or a goto"),
        )
    if route.router is None:
        return Explanation(route.target, kind, f"chosen by one of the routers of {source}{sent}")
    chosen = (
        "END" if route.target == END and route.choice in (None, END) else repr(route.choice or route.target)
    )
    text = f"the router {route.router.function} of {source} chose {chosen}{sent}"
    is_drawn = route.router.module.startswith(DESIGN_MODULE) and route.router.function.startswith(
        DRAWN_ROUTER
    )
    if route.router.module.startswith(_LOOP_MODULES) and not is_drawn:
        text = (concrete + sent) if (concrete := _in_a_loop(history, step, route)) else text
    elif got := what_the_router_got(history, step, route):
        text += f". {got.removesuffix('.')}"
    return Explanation(route.target, kind, text, route.router.source)


def _in_a_loop(history: History, step: Step, route: Route) -> str | None:
    state, shape = history.snapshot(step), history.shape_of(step)
    reply, results = last_reply(state.messages)
    function, jump = route.router.function if route.router else "", state.values.get("jump_to")
    # create_agent's routers look at jump_to first. That of a middleware looks at nothing else.
    if jump and function in _HEED_JUMPS and (jump != "tools" or route.is_send or route.target == "tools"):
        return f"{route.source} set jump_to to {jump!r}"
    if function == "jump_edge":
        unused = f"set jump_to to {jump!r}, but no call is open" if jump else "did not set jump_to"
        return f"{route.source} {unused}, so the run goes its usual way"
    if function == "model_to_model":
        has_one = state.values.get("structured_response") is not None
        return "there is a structured response" if has_one else "there is no structured response yet"
    if shape is None or reply is None:
        return None
    waiting = open_calls(state.messages)
    leaves = route.target in (END, "generate_structured_response") or route.target.endswith(".after_agent")
    if shape.tools(route.source):
        direct = [call["name"] for call in reply.tool_calls if call["name"] in shape.direct_tools]
        if leaves and direct:
            return f"{direct[0]} is return_direct"
        if not leaves:
            return (
                "not every tool called is return_direct"
                if direct
                else "no tool called is return_direct, so the results go to the model"
            )
    elif shape.tools(route.target) and waiting:
        return (
            counted(len(waiting), "unanswered tool call" if results else "tool call")
            + " in the last "
            + ("reply" if results else "message")
        )
    elif route.target == "round_limit":
        return f"tool_rounds has reached {state.values.get('tool_rounds')}"
    elif not reply.tool_calls and not results and leaves:
        return "the last message has no tool calls"
    elif function == "model_to_tools" and leaves and state.values.get("structured_response") is not None:
        return "there is a structured response"
    elif reply.tool_calls and not waiting and not leaves:
        return "every call of the last reply has a result already"
    return None


def _has_all_writes(history: History, step: Step) -> bool:
    """Of the tasks that made it. A thread that was pruned has gaps, in which anything may have happened."""
    parent, ran = history.parent(step), history.ran(step)
    return parent is not None and (step.source != "loop" or 0 < len(ran) <= len(history.tasks(parent)))


def _earlier(history: History, step: Step, node: str) -> Explanation:
    """A deferred node was scheduled some steps ago, and waited for everything else."""
    for earlier in history.ancestors(step) if node != END else ():
        if earlier != step and node in history.next(earlier):  # that is another time that it ran
            break
        if sources := [route.source for route in routes_into(history, earlier) if route.target == node]:
            return Explanation(
                node,
                "edge",
                f"deferred: {sources[0]} scheduled it at step {earlier.number}, and all else has finished",
            )
        if earlier.source == "input" or not _has_all_writes(history, earlier):
            break
    if node == END and history.ran(step):
        joins = sorted({route.target for route in routes_into(history, step) if route.kind == "join"})
        waiting = "".join(f"; {target} still waits for the rest of its join" for target in joins)
        return Explanation(END, "end", _NOTHING_LEFT + waiting)
    return Explanation(node, "unknown", "the stored checkpoints do not say")
