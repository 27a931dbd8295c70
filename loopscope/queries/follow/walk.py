"""Walks a run's call tree, callers first, and notes what each span did with the text."""

from collections import Counter, defaultdict

from loopscope.model.channels import START
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import OutsideSpan, Span, ToolSpan
from loopscope.model.steps import Step
from loopscope.queries.follow.contents import Content, data_of, part_of
from loopscope.queries.follow.requests import Requests
from loopscope.queries.follow.states import States, is_stepped
from loopscope.queries.follow.tools import Tools
from loopscope.queries.follow.trail import OF_ITS_OWN, Moment, Trail, Visit, listed, origin_unless
from loopscope.queries.tree import SpanRow

_OUTPUTS = {"custom": ("stream", "wrote it to the stream `custom`"), "log": ("output", "logged it")}


class Walk:
    def __init__(self, trail: Trail, rows: list[SpanRow], steps: list[Step]) -> None:
        self._trail = trail
        self._matches = trail.matches
        self._steps = steps
        self._inner: dict[int | None, list[SpanRow]] = defaultdict(list)
        for row in rows:
            self._inner[row.span.parent if row.depth else None].append(row)
        self._inputs: dict[tuple[str, str], list[Step]] = defaultdict(list)  # by namespace and parent
        for step in steps:
            if step.source == "input":
                self._inputs[step.namespace, step.parent or ""].append(step)
        self._states = States(trail, self._tasks_by_checkpoint(rows))
        self._requests = Requests(trail)
        self._tools = Tools(trail)
        self._printers: set[str] = set()
        self._left_out: list[Moment] = []  # subgraphs that were started without the text
        self._handed_on_at: set[Step | None] = set()  # the steps from which one was started with it

    def run(self) -> None:
        for row in self._inner[None]:
            self._visit(row, None)
        for step in self._steps:  # such as an edit that nothing has run from
            self._states.reach(step, None)
        for moment in self._left_out:  # one of several sub-agents need not be told what another is
            moment.is_withdrawn = bool(moment.visit and moment.visit.at in self._handed_on_at)
        self._trail.moments = [moment for moment in self._trail.moments if not moment.is_withdrawn]

    def _tasks_by_checkpoint(self, rows: list[SpanRow]) -> Counter[str]:
        graphs = (row.span for row in rows if row.span.kind in ("turn", "graph"))
        inner = ((row.span, graph) for graph in graphs for row in self._inner[graph.id])
        return Counter(
            one.checkpoint_id for one, graph in inner if one.kind == "node" and is_stepped(one, graph)
        )

    def _step_of(self, span: Span) -> Step | None:
        is_known = span.checkpoint_id in self._trail.index.steps
        return self._trail.history.step(span.checkpoint_id) if is_known else None

    def _visit(self, row: SpanRow, outer: Visit | None) -> None:
        span = row.span
        graphs = (*outer.graphs, *[outer.span.name] * (outer.span.kind == "graph")) if outer else ()
        visit = Visit(span, row.step, outer, graphs, self._step_of(span))
        self._begin(visit)
        inner = sorted(self._inner.get(span.id, []), key=self._lacks_its_graph)
        wrapped = self._wrapped(visit, inner)
        for one in inner:
            # A retriever's own search is how it finds its documents, and no source of its own.
            if span.kind == "retriever" and isinstance(one.span, OutsideSpan) and one.span.is_inner:
                continue
            if one.span.id in wrapped:
                self._requests.pass_on(visit)
            visit.calls[one.span.kind] += 1
            if one.span.kind != "router":
                self._visit(one, visit)
        self._leave(visit, self._end(visit))
        for one in inner:  # a router runs inside its node's span, once the node has returned
            if one.span.kind == "router":
                self._visit(one, visit)
        if visit.is_a_task:
            self._states.leave_task(visit)

    def _lacks_its_graph(self, row: SpanRow) -> bool:
        """A recording may have a tool's subgraph beside the tool, whose result then comes after it."""
        return isinstance(row.span, ToolSpan) and row.span.ran_a_graph and not self._inner.get(row.span.id)

    def _wrapped(self, visit: Visit, inner: list[SpanRow]) -> set[int]:
        """The calls that a middleware passed its request on to. Others are its own, such as for a summary."""
        if visit.span.kind != "middleware":
            return set()
        hooks = [one.span.id for one in inner if one.span.kind == "middleware"]
        calls = [one.span.id for one in inner if one.span.kind in ("model", "tool")]
        times = len(self._requests.changes_by(visit))
        return set(hooks or calls[len(calls) - times :])

    def _begin(self, visit: Visit) -> None:
        match visit.span.kind:
            case "turn":
                self._begin_turn(visit)
            case "graph":
                self._begin_graph(visit)
            case "node" if visit.is_a_task:
                self._states.begin_task(visit)
            case "node" | "router":
                self._begin_function(visit)
            case "middleware":
                self._requests.begin_middleware(visit)
            case "model":
                self._requests.begin_model(visit)
            case _:
                self._tools.begin(visit)

    def _end(self, visit: Visit) -> Content | None:
        """Gives what its caller got from it, if that has the text."""
        match visit.span.kind:
            case "turn":
                self._end_turn(visit)
                return None
            case "graph":
                return self._end_graph(visit)
            case "node" if visit.is_a_task:
                return self._end_task(visit)
            case "node" | "router":
                return self._end_function(visit)
            case "middleware":
                return self._requests.end_middleware(visit)
            case "model":
                return self._requests.end_model(visit)
        return self._tools.end(visit)

    def _leave(self, visit: Visit, made: Content | None) -> None:
        trail, outer, error = self._trail, visit.outer, self._trail.index.values(visit.span).get("error")
        is_passed_up = visit.got is error or (visit.got and visit.span.kind in ("turn", "graph"))
        if error in self._matches and not is_passed_up:
            trail.note(origin_unless(visit.has), visit, "error", error, f"{visit.title} failed with it")
        made = made or (error if error in self._matches else None)
        if outer is None:
            return
        if visit.span.status == "error" and visit.span.kind not in ("node", "graph"):
            outer.failed = visit.failed or visit.span
        if made and not (visit.is_a_task and made is not error):
            is_passed_on = visit.span.kind == "middleware" and visit.got_from
            outer.got, outer.got_from = made, visit.got_from if is_passed_on else visit
        if visit.subgraph and made is None and visit.span.status == "ok":
            graph, content = visit.subgraph
            clause = f"it did not leave {graph.title}: what {visit.title} returned lacks it"
            trail.note("lost", graph, "result", content, clause)

    def _begin_turn(self, turn: Visit) -> None:
        trail = self._trail
        self._states.reach(turn.at, turn)
        given, starts = part_of(trail.index.values(turn.span).get("input"), "input"), None
        if not turn.span.note and (inputs := self._inputs.get(("", turn.span.checkpoint_id))):
            starts = inputs.pop(0)
            given = given or trail.state_at(starts, START)
        if given in self._matches:
            turn.given, keys = True, [key for key in trail.keys_at(turn.at) if key != START]
            what = "answer" if part_of(given, "resume") in self._matches else "input"
            clause = f"the user's {what} had it" + " again" * bool(keys)
            trail.note(origin_unless(keys), turn, what, given, clause, shown_by=starts)
        self._begin_at(starts, turn)

    def _begin_at(self, starts: Step | None, graph: Visit) -> None:
        self._states.reach(starts, graph)
        if starts and not any(row.span.checkpoint_id == starts.id for row in self._inner[graph.span.id]):
            self._states.reach(self._trail.history.led_to(starts), graph)

    def _end_turn(self, turn: Visit) -> None:
        streamed = part_of(self._trail.index.values(turn.span).get("output"), "streamed")
        for _, entry in self._matches.entries(streamed):
            if (sent := part_of(entry, "data") or part_of(entry, "text")) in self._matches:
                self._note_streamed(turn, entry, sent)

    def _note_streamed(self, turn: Visit, entry: Content, sent: Content | None) -> None:
        """A reply is streamed by its call, so the event leads there. Of the rest, only the turn is known."""
        mode, node, graph = (data_of(part_of(entry, name)) or "" for name in ("mode", "node", "subgraph"))
        message = self._matches.message(sent)
        is_a_reply = mode == "messages" and (message is None or message.role == "ai")
        call = turn.replies.get((graph, node)) if is_a_reply else None
        clause = f"the caller was sent it in the stream `{mode}`" + f", from {node}" * bool(node)
        more = "That model call has no `nostream` tag." if call and call.around()[-1].dropped else ""
        moment = self._trail.note("carried", call or turn, "stream", sent, clause, more)
        moment.root = moment.root if call else turn.ends_at

    def _begin_graph(self, graph: Visit) -> None:
        trail = self._trail
        first = next((self._step_of(row.span) for row in self._inner[graph.span.id]), None)
        starts = None
        for step in trail.history.ancestors(first if first and first is not graph.at else None):
            if starts := step if step.source == "input" else None:
                break
        recorded, taken = trail.index.values(graph.span).get("input"), trail.state_at(starts, START)
        given = taken if taken in self._matches else recorded or taken
        graph.given = given in self._matches
        if graph.given:
            self._handed_on_at.add(graph.at)
            trail.note_its_giver(graph, "input", given, f"gave it to {graph.title}")
        elif given and not (graph.given or trail.keys_at(first)) and (keys := trail.keys_at(graph.at)):
            clause, more = f"{graph.title} was started without it", f"Its caller has it in {listed(keys)}."
            held = trail.state_at(graph.at, keys[0])
            self._left_out.append(trail.note("lost", graph, "input", held, clause, more))

    def _end_graph(self, graph: Visit) -> Content | None:
        trail, output = self._trail, self._trail.index.values(graph.span).get("output")
        keys = trail.keys_at(graph.ends_at)
        inside = trail.state_at(graph.ends_at, keys[0]) if keys else None
        made = (output if output in self._matches else None) if output else inside
        if graph.outer and (held := made or inside) and not graph.given and graph.span.status == "ok":
            graph.outer.subgraph = graph, held
        return made

    def _end_task(self, task: Visit) -> Content | None:
        trail, task_id = self._trail, Namespace(task.span.task).task_id
        for kind, text in () if task_id in self._printers else trail.index.printed.get(task_id, ()):
            if text in self._matches:
                place, verb = _OUTPUTS.get(kind, ("output", "printed it"))
                trail.note(origin_unless(task.has), task, place, text, f"{task.title} {verb}")
                task.given_by_itself = True
        self._printers.add(task_id)  # what its attempts printed is kept together
        made = self._states.end_task(task)
        if task.dropped and not part_of(trail.index.values(task.turn.span).get("output"), "streamed"):
            self._requests.note_a_possible_leak(task)
        return made

    def _begin_function(self, visit: Visit) -> None:
        """A router, or the call of a @task function."""
        given = self._trail.index.values(visit.span).get("input")
        visit.given = given in self._matches
        if visit.given and visit.span.kind == "node":
            self._trail.note_its_giver(visit, "input", given, f"gave it to {visit.title}")

    def _end_function(self, visit: Visit) -> Content | None:
        trail, output = self._trail, self._trail.index.values(visit.span).get("output")
        if output not in self._matches:
            return None
        if not trail.is_at_hand(visit, visit.at):
            trail.note("origin", visit, "result", output, f"{visit.title} returned it", OF_ITS_OWN)
        return output
