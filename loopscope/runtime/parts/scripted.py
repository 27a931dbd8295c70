"""A chat model that follows a script."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from loopscope.runtime.parts.models import LocalModel


def match_question(pattern: str, question: str) -> dict[str, str] | None:
    """`{name}` in a pattern captures some words. Case and closing punctuation are ignored."""
    pieces = re.split(r"\{(\w+)\}", pattern.strip(" .?!"))
    expression = "(.{1,80}?)".join(map(re.escape, pieces[::2]))
    found = re.fullmatch(expression, " ".join(question.split()).strip(" .?!"), re.IGNORECASE)
    return dict(zip(pieces[1::2], found.groups(), strict=True)) if found else None


def fill_in(template: Any, values: Mapping[str, str]) -> Any:
    """Replace each `{name}`. A text that is one placeholder and holds a number becomes that number."""
    if isinstance(template, dict):
        return {key: fill_in(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill_in(item, values) for item in template]
    if not isinstance(template, str):
        return template
    text = re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)
    is_number = text != template and re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", text)
    return json.loads(text) if is_number else text


def fit_schema(schema: Any, text: str, results: Sequence[ToolMessage]) -> Any:
    """Data of a JSON Schema's shape, taken from the answer and the tool results."""
    schema = schema.get("anyOf", [schema])[0] if isinstance(schema, dict) else {}
    numbers = re.findall(r"-?\d+(?:\.\d+)?", " ".join([*(result.text for result in results), text, "0"]))
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"properties": dict(properties)}:
            return {name: fit_schema(part, text, results) for name, part in properties.items()}
        case {"type": "array"}:
            return [fit_schema(schema.get("items", {}), result.text, [result]) for result in results]
        case {"type": "number"}:
            return float(numbers[0])
        case {"type": "integer"}:
            return int(float(numbers[0]))
        case {"type": "boolean"}:
            return all(result.status == "success" for result in results)
        case {"type": "object"}:
            return {}
    return text


def details_of(plan: Mapping[str, Any]) -> dict[str, Any]:
    reasoning = {"reasoning_content": plan["reasoning"]} if plan.get("reasoning") else {}
    speaker = {"speaker": plan["speaker"]} if plan["speaker"] else {}
    return {"additional_kwargs": reasoning, "response_metadata": {"script_reply": plan["number"], **speaker}}


def own_turn(messages: Sequence[BaseMessage], speaker: str) -> list[BaseMessage]:
    """One speaker's replies, each with the tool results that follow it."""
    kept, is_own = [], False
    for message in messages:
        if not isinstance(message, ToolMessage):
            is_own = message.response_metadata.get("speaker") == speaker
        if is_own:
            kept.append(message)
    return kept


def chunks_of(plan: Mapping[str, Any]) -> Iterator[ChatGenerationChunk]:
    """A planned reply word by word, at its pace, and then its calls."""
    words = re.findall(r"\S+\s*|\s+", plan["text"]) or [""]
    for word in words:
        time.sleep(plan.get("seconds", 0) / len(words))
        yield ChatGenerationChunk(message=AIMessageChunk(content=word))
    calls: Any = [
        {**call, "args": json.dumps(call["args"]), "index": i} for i, call in enumerate(plan["calls"])
    ]
    yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_call_chunks=calls, **details_of(plan)))


class ScriptedModel(LocalModel):
    """Picks its reply from the messages that it is given, and from nothing else.

    The last human message selects a rule, whose replies are given in turn. Each reply carries its number, so
    the model keeps its place when older ones are trimmed away. Replies can quote tool results as {last},
    {results}, or a tool's name in braces. With a `speaker`, it goes by its own replies alone.
    """

    model_name: str = "scripted"
    script: list[dict[str, Any]]
    speaker: str = ""

    def _plan(self, messages: Sequence[BaseMessage], tools: Any, forced: Any) -> dict[str, Any]:
        asked = max(
            (i for i, message in enumerate(messages) if isinstance(message, HumanMessage)), default=-1
        )
        question, turn = messages[asked].text if asked >= 0 else "", messages[asked + 1 :]
        turn = own_turn(turn, self.speaker) if self.speaker else turn
        results = [message for message in turn if isinstance(message, ToolMessage)]
        said = [message for message in turn if isinstance(message, AIMessage)]
        done = max([len(said), *(reply.response_metadata.get("script_reply", 0) for reply in said)])
        plan = self._scripted(question, done, turn, messages)
        if forced and tools and not plan.get("calls"):  # the last tool is the structured response
            function = tools[-1]["function"]
            text = turn[-1].text if turn and isinstance(turn[-1], AIMessage) else str(plan.get("text", ""))
            fields = fit_schema(function["parameters"], text, results)
            fields |= {key: value for key, value in plan.get("structured", {}).items() if key in fields}
            plan = {"calls": [{"name": function["name"], "args": fields}]}
        seen = [(message.text, getattr(message, "tool_call_id", "")) for message in messages]
        stem = hashlib.sha256(repr(seen).encode()).hexdigest()[:6]
        calls = [
            {"id": f"call_{stem}{i}", "args": {}, **call} for i, call in enumerate(plan.get("calls", []))
        ]
        return {
            **plan,
            "text": str(plan.get("text", "")),
            "calls": calls,
            "number": done + 1,
            "speaker": self.speaker,
        }

    def _scripted(
        self, question: str, done: int, turn: Sequence[BaseMessage], messages: Sequence[BaseMessage]
    ) -> dict[str, Any]:
        results = [message for message in turn if isinstance(message, ToolMessage)]
        if question.startswith("Summarize this conversation"):
            questions = re.findall(r"[A-Z][^.?!:>\n]{0,200}\?", question)
            return {"text": f"The user asked: {' '.join(questions)}" if questions else "Tools were called."}
        for rule in self.script:
            if (captured := match_question(rule["when"], question)) is not None:
                replies = rule["replies"]
                facts = {
                    "model": self.model_name,
                    "seen": str(len(messages)),
                    "system": " ".join(message.text for message in messages if message.type == "system"),
                    "last": results[-1].text if results else "",
                    "results": "; ".join(result.text for result in results),
                    **{str(result.name): result.text for result in results},
                }
                if results and results[-1].status == "error" and done < len(replies):
                    return {"text": f"I could not finish. The tools said: {facts['results']}"}
                # Calls may have been edited, and the reply must speak of what was really asked for.
                calls = [call for message in turn for call in getattr(message, "tool_calls", ())]
                used = {name: str(value) for call in calls for name, value in call["args"].items()}
                captured = {name: used.get(name, value) for name, value in captured.items()}
                return dict(fill_in(replies[min(done, len(replies) - 1)], {**facts, **captured}))
        known = "".join(f"\n- {rule['when']}" for rule in self.script)
        return {"text": f"I am a scripted model, and I have no script for that. I can answer:\n{known}"}

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        plan = self._plan(messages, kwargs.get("tools"), kwargs.get("tool_choice"))
        for chunk in chunks_of(plan):  # for whoever watches; the reply is not made from them
            if run_manager:
                run_manager.on_llm_new_token(chunk.text, chunk=chunk)
        reply = AIMessage(plan["text"], tool_calls=plan["calls"], **details_of(plan))
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        return chunks_of(self._plan(messages, kwargs.get("tools"), kwargs.get("tool_choice")))
