"""Where a run's money went: totals by model, agent, tool and turn, and each request by its parts.

It is of the whole run, because a branch that was left has been paid for too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from loopscope.analysis.cost import unknown_calls
from loopscope.analysis.request_parts import PartKind, RequestPart, request_parts
from loopscope.history.history import History
from loopscope.model.spans import ModelSpan, Span, Tokens, ToolSpan
from loopscope.model.usage import Usage
from loopscope.queries.tree import graph_around, spans_around

_UNNAMED = "LangGraph"  # the name of a graph that was given none


@dataclass(frozen=True)
class Total:
    name: str
    calls: list[int]  # the spans of model calls, the costliest first. A tool has its own, the slowest first
    seconds: float  # of those calls, added up although some may have run at once
    tokens: Tokens | None
    cost: float | None
    span: int | None = None  # of an agent or a turn
    resent: int | None = None  # of a tool: the characters of its results, over all the requests


@dataclass(frozen=True)
class RequestSize:
    span: int
    agent: int | None  # the span of its subgraph. None in the root graph
    parts: list[tuple[PartKind, str, int]]  # each with its label and its characters
    cached: float | None  # the share of its input tokens that the provider read from its cache


@dataclass(frozen=True)
class Costs:
    total: Total
    served: int  # model calls that were not made, and so cost nothing
    is_partial: bool  # some steps ran while calls were not recorded
    models: list[Total]
    agents: list[Total]  # each with its own calls, and not those of its sub-agents
    tools: list[Total]  # each with the model calls that were made inside it
    turns: list[Total]
    requests: list[RequestSize]  # agent by agent


def costs_of(history: History) -> Costs:
    spans = dict(history.journal.spans)
    calls = [span for _, span in sorted(spans.items()) if isinstance(span, ModelSpan)]
    models, in_tools = defaultdict(list), defaultdict(list)
    agents: dict[int | None, list[ModelSpan]] = defaultdict(list)
    turns: dict[int, list[ModelSpan]] = {id: [] for id, span in sorted(spans.items()) if span.kind == "turn"}
    for call in calls:
        around, graph = list(spans_around(call, spans)), graph_around(call, spans)
        models[call.name].append(call)
        agents[graph.id if graph and graph.kind == "graph" else None].append(call)
        turns.get(around[-1].id if around else 0, []).append(call)
        for tool in {span.name for span in around if span.kind == "tool"}:
            in_tools[tool].append(call)
    parts = {call.id: request_parts(history.journal, call) for call in calls}
    requests = [_size(call, agent, parts[call.id]) for agent, own in agents.items() for call in own]
    root = spans[min(turns)].name if turns else _UNNAMED
    root = "the root graph" if root == _UNNAMED else root
    return Costs(
        _total("", calls),
        sum(call.served for call in calls),
        any("calls" in unknown_calls(history, step) for step in list(history.order)),
        _by_cost([_total(name, own) for name, own in models.items()]),
        _by_cost([_total(spans[id].name if id else root, own, id) for id, own in agents.items()]),
        _tool_totals(spans.values(), in_tools, chain(*parts.values())),
        [_total(spans[id].name, own, id) for id, own in turns.items() if own],
        requests,
    )


def _size(call: ModelSpan, agent: int | None, parts: list[RequestPart]) -> RequestSize:
    sent, cached = call.count("input"), call.count("cache_read")
    share = cached / sent if sent and cached is not None else None
    return RequestSize(call.id, agent, [(part.kind, part.label, part.size) for part in parts], share)


def _usage(calls: list[ModelSpan]) -> Usage:
    usage = Usage()
    for call in calls:
        usage.add(call)
    return usage


def _total(name: str, calls: list[ModelSpan], span: int | None = None) -> Total:
    usage = _usage(calls)
    ordered = sorted(calls, key=lambda call: (-(call.cost or 0), -(call.count("input") or 0)))
    seconds = sum(call.seconds for call in calls)
    return Total(name, [call.id for call in ordered], seconds, usage.tokens, usage.cost, span)


def _by_cost(totals: list[Total]) -> list[Total]:
    return sorted(totals, key=lambda one: (-(one.cost or 0), -((one.tokens or {}).get("input") or 0)))


def _tool_totals(
    spans: Iterable[Span], inside: dict[str, list[ModelSpan]], sent: Iterable[RequestPart]
) -> list[Total]:
    resent, by_name = Counter[str](), defaultdict(list)
    for span in spans:
        if isinstance(span, ToolSpan):
            by_name[span.name].append(span)
    for part in sent:
        resent[part.tool] += part.size
    totals = []
    for name, calls in by_name.items():
        usage, slowest_first = _usage(inside[name]), sorted(calls, key=lambda call: -call.seconds)
        ids, seconds = [call.id for call in slowest_first], sum(call.seconds for call in calls)
        totals.append(Total(name, ids, seconds, usage.tokens, usage.cost, resent=resent[name]))
    return sorted(totals, key=lambda one: (-(one.cost or 0), -(one.resent or 0)))
