"""The command `try`: samples a recorded model call with edits. No tool runs, and nothing is stored."""

import os
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.prices import cost_of
from loopscope.cli.output import Output, say
from loopscope.cli.runs import found_run, refuse_a_server
from loopscope.drivers.driver import LoadedGraph
from loopscope.drivers.workers import Workers
from loopscope.history.history import History
from loopscope.model.commands import FindModel, FoundModel, Sampled, SampleModel
from loopscope.model.errors import LoopscopeError
from loopscope.model.spans import ModelSpan, tokens_in
from loopscope.privacy.policy import Hider, hide
from loopscope.queries.recorded_call import recorded_call
from loopscope.queries.runs import FoundRun, runs_at
from loopscope.queries.span import span_detail
from loopscope.sessions.fit import settings_of
from loopscope.sessions.variants import edited_request, parts_of
from loopscope.sources.origin import origin_of
from loopscope.stores.lookup import run_in
from loopscope.targets.inputs import read_argument
from loopscope.targets.loader import Loader
from loopscope.targets.target import Target
from loopscope.values.exact import from_text
from loopscope.values.messages import as_message, one_line, role_of
from loopscope.values.plain import counted, plain, shorten

_MOST_NAMED = 5  # model calls, when another span was asked for
_LONGEST_RECORDED = 300


@dataclass(frozen=True)
class _Trial:
    call: ModelSpan
    graph: LoadedGraph
    request: SampleModel
    model: str  # that it goes to


def try_call(args: Namespace) -> int:
    if args.samples < 1:
        raise LoopscopeError("--samples must be 1 or more.")
    system, output = None if args.system is None else read_argument(args.system), Output(args.json)
    refuse_a_server(args.db, "send a model call again")
    with runs_at(args.db) as runs, redirect_stdout(sys.stderr):  # the graph's module may print
        run = found_run(runs, args.run)
        history = run.source.history(run.id)
        call = _model_call(run, history, args.span, output.hider)
        with _loaded(history) as target:
            trial = _prepare(history, call, target, system, args)
            if not args.json:
                _print_recorded(history, call, output)
            samples = [_sample(trial, number, output) for number in range(1, args.samples + 1)]
    if len(samples) > 1 and not args.json:
        output.emit(None, ["", _tally(samples)])
    return int(any(sample["error"] for sample in samples))


def _model_call(run: FoundRun, history: History, span_id: str, hider: Hider) -> ModelSpan:
    span = span_detail(run, span_id, hider).row.span
    if not isinstance(span, ModelSpan):
        raise LoopscopeError(
            f"Span {span.id} is the {span.kind} {span.name}, and only a model call can be tried. "
            + _calls_inside(run, span.id)
        )
    if span.request is None or not history.has_checkpoints:
        raise LoopscopeError(
            "This call is stored without its model's settings, as in a recording or a run of an earlier "
            "Loopscope. Run the graph again with `loopscope run`, and try the new call."
        )
    return span


def _calls_inside(run: FoundRun, span_id: int) -> str:
    inside, calls = {span_id}, list[str]()
    spans = run.source.call_tree(run.id).spans
    for id, span in sorted(spans.items()):
        if span.parent in inside:
            inside.add(id)
            calls += [str(id)] * (span.kind == "model")
    if calls:
        return (
            f"Those inside it are {', '.join(calls[:_MOST_NAMED])}{' and more' * (len(calls) > _MOST_NAMED)}."
        )
    if any(span.kind == "model" for span in spans.values()):
        return f"`loopscope show {run.arguments}` lists them."
    return "This run has none on record. Run the graph with `loopscope run` or `loopscope exec`."


@contextmanager
def _loaded(history: History) -> Iterator[Target]:
    """Today's code for the run's graph, which has the model with its address and its key."""
    info = run_in(history.database, history.thread_id)
    assert info
    program = origin_of(info)
    if program and not program.reference:
        raise LoopscopeError(
            "This run's graph is not a global of a file that can be imported without running your program, "
            "so its model cannot be reached. Move it into such a file, or copy the run on the page."
        )
    if named := program.reference if program else info.origin.get("target"):
        say(hide(f"Importing {named}, to find the model."))
    with Workers(None, dict(os.environ)) as workers:
        if program:
            settings, loader = settings_of(history), Loader(workers, working_folder=_existing(program.folder))
            target = loader.target(
                program.reference, settings.config, settings.context, python=program.interpreter
            )
        else:
            target = Loader(workers).origin_of(info)
        history.use(target.graph)
        try:
            yield target
        except KeyboardInterrupt:  # a request may hang
            target.graph.driver.end()
            raise
        finally:
            target.close()


def _existing(folder: str) -> Path | None:
    return Path(folder) if Path(folder).is_dir() else None


def _prepare(
    history: History, call: ModelSpan, target: Target, system: str | None, args: Namespace
) -> _Trial:
    """It says what will be called."""
    graph, messages = target.graph, history.journal.input_of(call)
    recorded = recorded_call(history, call, graph)
    found: FoundModel = graph.driver.ask(FindModel(recorded))
    edits = {}
    if system is not None:
        has_one = bool(messages) and role_of(messages[0]) == "system"
        edits["text 0" if has_one else parts_of(messages, None, {})[0].key] = system
    if args.model is not None:
        if target.design and not graph.driver.is_a_worker:
            raise LoopscopeError(
                "This design has only the scripted model. Give it a real one, and run it again."
            )
        if "model" not in found.settings:
            raise LoopscopeError(
                f"The class of {call.name} has no setting for a model's name. Leave out --model."
            )
        edits["model"] = args.model
    request = edited_request(recorded, messages, edits)
    trial = _Trial(call, graph, request, str(edits.get("model") or found.settings.get("model") or call.name))
    for line in (*found.notes, _announcement(trial, system, args.samples)):
        say(hide(line))
    return trial


def _announcement(trial: _Trial, system: str | None, samples: int) -> str:
    prompt = {None: "", "": ", without a system prompt"}.get(system, ", with your system prompt")
    size = f" It had {tokens:,} input tokens." if (tokens := trial.call.count("input")) else ""
    calls = f"Making {counted(samples, 'call')} of {trial.model}"
    return f"{calls} with the request of span {trial.call.id}{prompt}.{size} No tool runs."


def _print_recorded(history: History, call: ModelSpan, output: Output) -> None:
    reply = history.journal.message(call.output) if call.output else None
    output.hider.hide(plain(reply))  # so that it knows the arguments that are named like secrets
    said = output.hider.hide(one_line(reply) if reply else f"FAILED {call.error or ''}")
    output.write(f"recorded  {shorten(said, _LONGEST_RECORDED)}")


def _sample(trial: _Trial, number: int, output: Output) -> dict[str, Any]:
    sampled: Sampled = trial.graph.driver.ask(trial.request)
    reply = as_message({**from_text(sampled.reply), "type": "ai"}) if sampled.reply else None
    calls = [{"name": one["name"], "args": plain(one["args"])} for one in getattr(reply, "tool_calls", ())]
    invalid = [{"name": one["name"], "args": one["args"]} for one in getattr(reply, "invalid_tool_calls", ())]
    data = {
        "sample": number,
        "model": trial.model,
        "text": None if reply is None else str(reply.text),
        "tool_calls": calls,
        "invalid_tool_calls": invalid,
        "error": sampled.error,
        "seconds": round(sampled.seconds, 3),
        **_spent(trial, reply),
    }
    said = f"FAILED {sampled.error}" if reply is None else one_line(reply) or "(no text)"
    broken = [
        f"Its call of {one['name']} has arguments that cannot be read: {one['args']}" for one in invalid
    ]
    output.emit(data, [f"sample {number}  {said}", *broken])
    if number == 1 and "model" in trial.request.settings and sampled.note:
        say(hide(sampled.note))
    return data


def _spent(trial: _Trial, reply: BaseMessage | None) -> dict[str, Any]:
    if reply is None:
        return {"tokens": None, "cost": None}
    said, tokens = reply.response_metadata, tokens_in(getattr(reply, "usage_metadata", None))
    provider = str(said.get("model_provider") or trial.call.provider)
    answered_as = str(said.get("model_name") or said.get("model") or "")
    made = trial.call.changed(
        name=trial.model, provider=provider, answered_as=answered_as, tokens=tokens, served=False, status="ok"
    )
    return {"tokens": tokens, "cost": cost_of(made)}


def _tally(samples: list[dict[str, Any]]) -> str:
    def outcome(sample: dict[str, Any]) -> str:
        names = ", ".join(dict.fromkeys(call["name"] for call in sample["tool_calls"]))
        return "failed" if sample["error"] else f"called {names}" if names else "called no tool"

    counts = Counter(map(outcome, samples)).most_common()
    costs = [sample["cost"] for sample in samples if not sample["error"]]
    spent = f" They cost ${sum(costs):.4f}." if costs and None not in costs else ""
    return f"Of {len(samples)} samples, {'; '.join(f'{count} {what}' for what, count in counts)}.{spent}"
