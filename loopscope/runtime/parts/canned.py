"""The scripted model of a single call."""

import hashlib
import time
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from loopscope.runtime.parts.models import LocalModel


class CannedModel(LocalModel):
    """Gives the first reply whose `when` is found in its messages. A reply quotes the last one as {last}."""

    model_name: str = "scripted"
    replies: tuple[dict[str, Any], ...] = ()

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        sent, last = "\n".join(message.text for message in messages), messages[-1].text if messages else ""
        fitting = (one for one in self.replies if one.get("when", "").lower() in sent.lower())
        reply = next(fitting, {})
        text, calls = reply.get("text", "").replace("{last}", last), reply.get("calls", [])
        if kwargs.get("tool_choice"):  # the last tool is the structured reply
            function = kwargs["tools"][-1]["function"]
            fields = function["parameters"]["properties"]
            given = dict.fromkeys(fields, text) if text and len(fields) == 1 else {}
            given |= reply.get("structured", {})
            values = {name: given.get(name, sample_of(field, last)) for name, field in fields.items()}
            text, calls = "", [{"name": function["name"], "args": values}]
        elif not (text or calls):
            text = f"A scripted reply to: {last}"
        time.sleep(reply.get("seconds", 0))
        stem = hashlib.sha256(f"{len(messages)} {sent} {calls}".encode()).hexdigest()[:6]
        message = AIMessage(
            text,
            tool_calls=[{"id": f"call_{stem}{i}", "args": {}, **call} for i, call in enumerate(calls)],
            additional_kwargs={"reasoning_content": reply["reasoning"]} if "reasoning" in reply else {},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


def sample_of(field: dict[str, Any], text: str) -> Any:
    samples = {"string": text, "array": [text], "object": {}, "boolean": True}
    return field["enum"][0] if "enum" in field else samples.get(field["type"], 1)
