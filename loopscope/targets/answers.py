"""Turns what the user typed into the answer to an `interrupt()`."""

import json
from collections.abc import Mapping
from typing import Any

import jsonschema
import referencing
from referencing.exceptions import Unresolvable

from loopscope.model.errors import LoopscopeError
from loopscope.targets.inputs import json_or_text
from loopscope.values.edits import with_edits
from loopscope.values.plain import counted, plain, shorten

_SHORT_DECISIONS = ("approve", "reject")


def typed_answer(question: Any, schema: Any, text: str) -> Any:
    """JSON if the text is JSON, unless the question's schema takes only the text, as for a postcode."""
    answer = json_or_text(text)
    if not isinstance(answer, str) and misfit(schema, answer) and not misfit(schema, text):
        return text
    match question:
        case {"action_requests": list(requests)}:
            return {**(answer if isinstance(answer, dict) else {}), "decisions": _decisions(requests, answer)}
        case {"type": "tool_approval", "args": _}:  # the review middleware, asking about one call at a time
            return _decision(question, {"type": answer} if answer in _SHORT_DECISIONS else answer)
    return answer


def _decisions(requests: list[Any], answer: Any) -> list[Any]:
    """`approve` and `reject` stand for that decision on every call."""
    if answer in _SHORT_DECISIONS:
        return [{"type": answer} for _ in requests]
    decisions = answer.get("decisions") if isinstance(answer, dict) else None
    if not isinstance(decisions, list) or len(decisions) != len(requests):
        raise LoopscopeError(
            'This interrupt asks for a review. Answer approve, reject, or {"decisions": [...]} with one '
            f"decision for each of its {counted(len(requests), 'call')}."
        )
    return list(map(_decision, requests, decisions))


def _decision(request: Mapping[str, Any], decision: Any) -> Any:
    match decision:
        case {"edited_action": {"args": args} as action} if action.get("name") in (None, request.get("name")):
            return {**decision, "edited_action": {**action, "args": with_edits(request.get("args"), args)}}
    return decision


def check_answer(schema: Any, answer: Any) -> None:
    if problem := misfit(schema, json.loads(json.dumps(answer, default=plain))):
        raise LoopscopeError(f"The answer does not fit what is asked for: {problem}. Correct it.")


def misfit(schema: Any, answer: Any) -> str | None:
    """Why an answer does not fit a JSON Schema. A schema that cannot be used here is left to the graph."""
    if not isinstance(schema, dict):
        return None
    # An empty registry, because by default a $ref to a web address is fetched.
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
    try:
        validator.check_schema(schema)
        errors = list(validator.iter_errors(answer))
    except (jsonschema.SchemaError, Unresolvable):
        return None
    if not errors:
        return None
    error = jsonschema.exceptions.best_match(_of_the_chosen_kind(errors[0]) or errors)
    place = ".".join(map(str, error.absolute_path))
    return f"{place}{place and ': '}{shorten(error.message, 200)}"


def _of_the_chosen_kind(error: jsonschema.ValidationError) -> list[jsonschema.ValidationError]:
    """In a union with a discriminator, only the faults of the member that the answer names are of use."""
    faults = error.context or []
    others = {
        fault.relative_schema_path[0]
        for fault in faults
        if fault.validator == "const" and len(fault.relative_path) == 1
    }
    return [fault for fault in faults if others and fault.relative_schema_path[0] not in others]
