"""A design: every option of a loop. Its JSON is what users save and share."""

import json
import keyword
import re
from typing import Annotated, Any, Literal, Self

import jsonschema
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from loopscope.compat.agents import chat_provider
from loopscope.designs.providers import is_real
from loopscope.designs.scenarios import SCENARIOS
from loopscope.values.secret_settings import names_a_secret, quotes_a_secret

Engine = Literal["prebuilt", "explicit", "create_agent"]
SAMPLE_TOOLS = ("multiply", "divide", "weather", "lookup", "send_email")
STORE_TOOLS = ("remember", "recall")
KEY_TYPES: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": bool, "list": list, "dict": dict}
_TAKEN_KEYS = {
    *("messages", "remaining_steps", "structured_response", "llm_input_messages", "tool_rounds", "jump_to"),
    *("model", "field", "self", *KEY_TYPES, *dir(BaseModel)),
}
_MOST_PLACEHOLDERS = 4
DEFAULT_SCHEMA: dict[str, Any] = {
    "title": "Answer",
    "description": "The final answer.",
    "type": "object",
    "properties": {
        "answer": {"type": "string", "description": "The answer, in a sentence"},
        "evidence": {"type": "array", "items": {"type": "string"}, "description": "Tool results it rests on"},
    },
    "required": ["answer"],
}


def is_reference(text: str | None) -> bool:
    return bool(text and re.fullmatch(r"[^\0\n]+\.py:[A-Za-z_]\w*", text))


def one_of(*names: str) -> AfterValidator:
    def check(text: str) -> str:
        if text not in names and not is_reference(text):
            raise ValueError(
                "must be " + "".join(f"{name}, " for name in names) + "or " * bool(names) + "file.py:name"
            )
        return text

    return AfterValidator(check)


def _model_name(text: str) -> str:
    is_inferred = re.fullmatch(r"\S+", text) and chat_provider(text)
    if not (re.fullmatch(r"scripted|human|[a-z_]+:\S+", text) or is_inferred):
        raise ValueError("must be scripted, human, or provider:model, such as openai:gpt-5")
    return text


def _plain_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s@?#]+", url):
        raise ValueError("must be an http(s) URL with no password or query; keys belong in the environment")
    return url


BaseUrl = Annotated[str, AfterValidator(_plain_url)]
Timeout = Annotated[float, Field(gt=0, le=3600)]
ModelName = Annotated[str, AfterValidator(_model_name)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class DenyRule(Frozen):
    tool: str = "*"
    argument: str = ""  # empty denies every call of the tool
    value: str = "*"  # a glob


class Key(Frozen):
    """A key of the state or the context."""

    name: str
    type: Literal["str", "int", "float", "bool", "list", "dict"] = "str"
    default: JsonValue = None

    @field_validator("name")
    @classmethod
    def _usable_name(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z][a-zA-Z0-9_]*", name) or keyword.iskeyword(name):
            raise ValueError("must be a Python name that starts with a lower-case letter")
        if name in _TAKEN_KEYS:
            raise ValueError(f"{name} is taken by the loop itself; choose another name")
        return name

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        kinds = (float, int) if self.type == "float" else (KEY_TYPES[self.type],)
        if self.default is not None and type(self.default) not in kinds:
            raise ValueError(f"the default of {self.name} must be a {self.type}")
        return self

    @property
    def initial(self) -> Any:
        return KEY_TYPES[self.type]() if self.default is None else self.default


class Call(Frozen):
    name: str
    args: dict[str, JsonValue] = {}


class Reply(Frozen):
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = []
    structured: dict[str, JsonValue] = {}
    seconds: Annotated[float, Field(ge=0, le=60)] = 0


class Rule(Frozen):
    when: str
    replies: Annotated[list[Reply], Field(min_length=1)]

    @field_validator("when")
    @classmethod
    def _quick_to_match(cls, when: str) -> str:
        if len(re.findall(r"\{\w+\}", when)) > _MOST_PLACEHOLDERS or "}{" in when:
            raise ValueError(f"can have at most {_MOST_PLACEHOLDERS} placeholders, with text between them")
        return when


class LoopSpec(Frozen):
    """The options of an agent loop. docs/loop-options.md describes each."""

    format: Literal[1] = 1
    engine: Engine = "prebuilt"
    version: Literal["v1", "v2"] = "v2"
    name: Annotated[str, Field(min_length=1)] | None = None

    model: ModelName = "scripted"
    base_url: BaseUrl | None = None
    timeout: Timeout = 120
    context_models: dict[str, ModelName] = {}
    context_model: str | None = None
    scenario: str = "parallel"
    question: Annotated[str, Field(min_length=1)] | None = None
    script: list[Rule] | None = None
    prompt: str | None = None
    prompt_kind: Literal["text", "template", "function"] = "text"

    tools: list[Annotated[str, one_of(*SAMPLE_TOOLS)]] = list(SAMPLE_TOOLS)
    tool_node: Annotated[str, one_of()] | None = None
    builtin_tools: list[dict[str, JsonValue]] = []
    return_direct: list[str] = []
    own_nodes: list[Annotated[str, Field(pattern=r"^[\w-]+$")]] = []
    tool_errors: Literal["message", "raise"] | None = None

    pre_model_hook: Annotated[str, one_of("trim", "summarize")] | None = None
    keep_messages: Count = 12
    post_model_hook: Annotated[str, one_of("policy", "approval")] | None = None
    deny: list[DenyRule] = []
    approve_tools: list[str] = []

    structured_output: bool = False
    response_schema: dict[str, Any] = DEFAULT_SCHEMA

    state_type: Literal["typeddict", "pydantic"] = "typeddict"
    state_keys: list[Key] = []
    context_keys: list[Key] = []
    store: bool = False

    max_tool_rounds: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    model_call_limit: Count | None = None
    tool_call_limit: Count | None = None
    recursion_limit: Count | None = None
    interrupt_before: list[str] = []
    interrupt_after: list[str] = []

    @field_validator("scenario")
    @classmethod
    def _known_scenario(cls, scenario: str) -> str:
        if scenario not in SCENARIOS:
            raise ValueError(f"must be one of {', '.join(SCENARIOS)}")
        return scenario

    @field_validator("state_keys", "context_keys")
    @classmethod
    def _distinct_keys(cls, keys: list[Key]) -> list[Key]:
        if len({key.name for key in keys}) < len(keys):
            raise ValueError("has a name twice")
        return keys

    @field_validator("response_schema")
    @classmethod
    def _usable_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        if schema is not DEFAULT_SCHEMA and schema != DEFAULT_SCHEMA:
            try:
                jsonschema.Draft202012Validator.check_schema(schema)
            except jsonschema.SchemaError as error:
                raise ValueError(f"is not JSON Schema at {error.json_path}: {error.message}") from None
        if not schema.get("properties") or not re.fullmatch(r"[\w-]+", schema.get("title", "Answer")):
            raise ValueError("needs properties, and its title must be one word")
        return {"title": "Answer", "type": "object", **schema}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.prompt_kind == "function" and self.prompt and not is_reference(self.prompt):
            raise ValueError("prompt: must be file.py:name, because prompt_kind is function")
        if self.context_model is not None and self.context_model not in self.context_models:
            raise ValueError("context_model: must be a key of context_models")
        for name, value in self.model_dump(exclude_defaults=True).items():
            check_shareable(name, value, _named_values(self, name))
        return self


def check_shareable(name: str, value: Any, named_values: Any) -> None:
    """For a validator. `named_values` is the part of the value in which a name can mark a secret."""
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False).encode().decode()
    except (ValueError, TypeError):
        raise ValueError(f"{name}: holds something that JSON cannot, such as NaN; remove it") from None
    if quotes_a_secret(text) or names_a_secret(named_values):
        raise ValueError(f"{name}: holds a key or password, and designs are shared; remove it")


def _named_values(spec: Frozen, option: str) -> Any:
    """The part of an option in which a name can mark its value as a secret."""
    if option in ("state_keys", "context_keys"):
        return {key.name: key.default for key in getattr(spec, option)}
    return getattr(spec, option) if option == "builtin_tools" else None


def real_models(spec: LoopSpec) -> list[str]:
    return list(filter(is_real, dict.fromkeys([spec.model, *spec.context_models.values()])))
