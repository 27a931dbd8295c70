"""Writes the source that every engine shares: settings, schemas, models, tools and hooks."""

from dataclasses import dataclass, field
from typing import Any

from loopscope.designs.literals import call, literal
from loopscope.designs.providers import model_arguments, refusal_of
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.spec import STORE_TOOLS, Key, LoopSpec, is_reference

_TYPES = {"list": "list[Any]", "dict": "dict[str, Any]"}


@dataclass
class Draft:
    """A module in the making. Names that it uses and does not define are resolved by `linking`."""

    spec: LoopSpec
    unknown_tools: bool  # some tools are not the samples, so any of them may be return_direct
    constants: dict[str, str] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)  # statements of build_graph

    def constant(self, name: str, value: Any) -> str:
        self.constants[name] = f"{name} = {literal(value, used=len(name) + 3)}"
        return name

    def source(self) -> str:
        store = ["store: BaseStore | None = None"] * self.spec.store
        parameters = ["model: Any = None", "tools: Any = None", *store, "checkpointer: Any = None"]
        head = call("def build_graph", parameters, 0, 8)
        body = "\n".join(f"    {line}" if line else "" for line in self.body)
        blocks = ["\n".join(self.constants.values()), *self.definitions, f"{head} -> Any:\n{body}"]
        return "\n\n\n".join(filter(None, blocks)) + "\n"


def has_context(spec: LoopSpec) -> bool:
    return bool(spec.context_keys or spec.context_models)


def write_context(draft: Draft) -> None:
    spec = draft.spec
    if not has_context(spec):
        return
    lines = [f"{key.name}: {_type(key)} = {_default(key, 'field')}" for key in spec.context_keys]
    if spec.context_models:
        lines.append(f"model: str | None = {literal(spec.context_model)}")
    draft.definitions.append("@dataclass\nclass Context:" + "".join(f"\n    {line}" for line in lines))
    if spec.context_models or (spec.prompt and spec.prompt_kind == "template"):
        draft.definitions.append(
            "def current_context() -> Context:\n    return get_runtime(Context).context or Context()"
        )


def write_state(draft: Draft, own: dict[str, tuple[str, str]]) -> None:
    """`own` has the type and the Pydantic default of each key that the engine needs."""
    spec = draft.spec
    keys = {**own, **{key.name: (_type(key), _default(key, "Field")) for key in spec.state_keys}}
    if spec.state_type == "pydantic":
        lines = ["messages: Annotated[list[AnyMessage], add_messages]"]
        lines += [f"{name}: {kind} = {default}" for name, (kind, default) in keys.items()]
        lines += ["", "def __getitem__(self, key: str) -> Any:", "    return getattr(self, key)"]
        base = "BaseModel"
    else:
        lines = [f"{name}: NotRequired[{kind}]" for name, (kind, _) in keys.items()]
        base = "AgentState" if spec.engine == "create_agent" else "MessagesState"
    draft.definitions.append(f"class State({base}):" + "".join(f"\n    {x}" if x else "\n" for x in lines))


def _type(key: Key) -> str:
    return _TYPES.get(key.type, key.type)


def _default(key: Key, factory: str) -> str:
    if key.type not in _TYPES:
        return literal(key.initial)
    return f"{factory}(default_factory={f'lambda: {literal(key.initial, 4)}' if key.initial else key.type})"


def write_models(draft: Draft) -> None:
    spec = draft.spec
    # A model that is passed in replaces all of the design's own.
    draft.body += ["models = {}"] * bool(spec.context_models)
    draft.body += ["if model is None:", f"    model = {_model(draft, spec.model, 8, 8)}"]
    if spec.context_models:
        models = "".join(
            f"\n            {literal(choice)}: {_model(draft, name, 12, len(choice) + 4)},"
            for choice, name in spec.context_models.items()
        )
        draft.body.append(f"    models = {{{models}\n        }}")


CHOSEN_MODEL = "models.get(current_context().model, model)"


def _model(draft: Draft, name: str, indent: int, used: int) -> str:
    spec, provider = draft.spec, name.split(":")[0]
    if provider == "human":
        return "HumanModel()"
    if provider == "scripted":
        rules = [rule.model_dump(exclude_defaults=True) for rule in spec.script or ()]
        script = draft.constant("SCRIPT", SCENARIOS[spec.scenario].script if spec.script is None else rules)
        named = [f"model_name={literal(name)}"] * (name != provider)
        return call("ScriptedModel", [f"script={script}", *named], indent, used)
    if refusal := refusal_of(name, spec.base_url):
        return call(
            "UnavailableModel", [f"model_name={literal(name)}", f"problem={literal(refusal)}"], indent, used
        )
    arguments = [literal(name), *model_arguments(name, spec.timeout, spec.base_url)]
    return call("init_chat_model", arguments, indent, used)


def write_tools(draft: Draft) -> None:
    spec = draft.spec
    if spec.tool_node:
        draft.body += [
            f"tool_node = {own_code(spec.tool_node)}",
            "tools = list(tool_node.tools_by_name.values())",
        ]
        return
    names = [*dict.fromkeys(spec.tools), *(STORE_TOOLS if spec.store else ())]
    listed = call("", [own_code(name) if is_reference(name) else name for name in names], 8, 8)
    draft.body += ["if tools is None:", f"    tools = [{listed[1:-1]}]"]
    if draft.unknown_tools:
        draft.body.append("tools = as_tools(tools)")
    if spec.return_direct:
        draft.body.append(f"tools = with_return_direct(tools, {literal(spec.return_direct, 4, 35)})")


def offered_tools(draft: Draft) -> str:
    """What the model is told about: the tools, and those that its provider runs."""
    builtin = draft.spec.builtin_tools
    return f"[*tools, *{draft.constant('BUILTIN_TOOLS', builtin)}]" if builtin else "tools"


def own_code(reference: str) -> str:
    return f"load_object({literal(reference)})"


def prompt_function(draft: Draft) -> str | None:
    """Source for a function from the state to the model's messages, unless the prompt is plain text."""
    spec = draft.spec
    if not spec.prompt or spec.prompt_kind == "text":
        return None
    if spec.prompt_kind == "function":
        return own_code(spec.prompt)
    values = "vars(current_context())" if has_context(spec) else "{}"
    draft.definitions.append(
        "def prompt(state: Any) -> list[AnyMessage]:\n"
        f"    values = {values}\n"
        '    text = re.sub(r"\\{(\\w+)\\}", lambda m: str(values.get(m[1], m[0])), '
        f"{draft.constant('PROMPT', spec.prompt)})\n"
        '    return [SystemMessage(text), *state["messages"]]'
    )
    return "prompt"


def pre_hook(draft: Draft) -> str | None:
    hook, keep = draft.spec.pre_model_hook, draft.spec.keep_messages
    stock = {"trim": f"trim_hook(keep={keep})", "summarize": f"summarize_hook(model, keep={keep})"}
    return hook and (stock.get(hook) or own_code(hook))


def deny_rules(draft: Draft) -> str:
    return draft.constant("DENY", [rule.model_dump() for rule in draft.spec.deny])


def post_hook(draft: Draft) -> str | None:
    spec = draft.spec
    if spec.post_model_hook == "policy":
        return f"policy_hook({deny_rules(draft)})"
    if spec.post_model_hook == "approval":
        deny = f", deny={deny_rules(draft)}" if spec.deny else ""
        return f"approval_hook({draft.constant('NEEDS_APPROVAL', spec.approve_tools)}{deny})"
    return spec.post_model_hook and own_code(spec.post_model_hook)


def write_return(draft: Draft, function: str, arguments: list[str]) -> None:
    """End build_graph with the call that compiles, adding the arguments that all three engines take."""
    spec = draft.spec
    arguments = [*arguments, *["store=store"] * spec.store, "checkpointer=checkpointer"]
    for option in ("interrupt_before", "interrupt_after", "name"):
        if value := getattr(spec, option):
            arguments.append(f"{option}={literal(value, 8, len(option) + 1)}")
    limit = f".with_config(recursion_limit={spec.recursion_limit})" if spec.recursion_limit else ""
    draft.body.append(f"return {call(function, arguments, used=7 + len(limit))}{limit}")
