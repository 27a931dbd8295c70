"""Writes the source that every engine shares: settings, schemas, models, tools and hooks."""

from collections.abc import Callable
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
    node: str = ""  # the loop's name in a graph design, which has the context, store and checkpointer
    prompt_key: str = ""  # of the state, if a graph fills the system prompt in and puts it there
    named: Callable[[str], str] = str  # a name at the top of the module, which other loops may share

    def constant(self, name: str, value: Any) -> str:
        name = self.named(name)
        self.constants[name] = f"{name} = {literal(value, used=len(name) + 3)}"
        return name

    def source(self) -> str:
        function = builder("build_graph", kept_parameters(self.spec.store), self.body)
        return joined(["\n".join(self.constants.values()), *self.definitions, function])


def kept_parameters(has_store: bool) -> list[str]:
    return [*["store: BaseStore | None = None"] * has_store, "checkpointer: Any = None"]


def builder(name: str, parameters: list[str], body: list[str]) -> str:
    head = call(f"def {name}", ["model: Any = None", "tools: Any = None", *parameters], 0, 8)
    return f"{head} -> Any:\n" + "\n".join(f"    {line}" if line else "" for line in body)


def joined(blocks: list[str]) -> str:
    return "\n\n\n".join(filter(None, blocks)) + "\n"


def has_context(spec: LoopSpec) -> bool:
    return bool(spec.context_keys or spec.context_models)


def reads_context(spec: LoopSpec) -> bool:
    is_a_template = bool(spec.prompt) and spec.prompt_kind == "template"
    return bool(spec.context_models) or (is_a_template and has_context(spec))


def context_definitions(keys: list[Key], has_models: bool, model: str | None, is_read: bool) -> list[str]:
    lines = [f"{key.name}: {type_of(key.type)} = {_default(key, 'field')}" for key in keys]
    if has_models:
        lines.append(f"model: str | None = {literal(model)}")
    schema = "@dataclass\nclass Context:" + "".join(f"\n    {line}" for line in lines)
    reader = "def current_context() -> Context:\n    return get_runtime(Context).context or Context()"
    return [schema, *[reader] * is_read] if lines else []


def write_state(draft: Draft, own: dict[str, tuple[str, str]]) -> None:
    """`own` has the type and the Pydantic default of each key that the engine needs."""
    spec = draft.spec
    keys = {**own, **{key.name: (type_of(key.type), _default(key, "Field")) for key in spec.state_keys}}
    if spec.state_type == "pydantic":
        lines = ["messages: Annotated[list[AnyMessage], add_messages]"]
        lines += [f"{name}: {kind} = {default}" for name, (kind, default) in keys.items()]
        lines += ["", "def __getitem__(self, key: str) -> Any:", "    return getattr(self, key)"]
        base = "BaseModel"
    else:
        lines = [f"{name}: NotRequired[{kind}]" for name, (kind, _) in keys.items()]
        base = "AgentState" if spec.engine == "create_agent" else "MessagesState"
    head = f"class {draft.named('State')}({base}):"
    draft.definitions.append(head + "".join(f"\n    {x}" if x else "\n" for x in lines))


def type_of(name: str) -> str:
    return _TYPES.get(name, name)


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


def chosen_model(draft: Draft) -> str:
    """The loops of a graph share its context, so that cannot hold the default of each."""
    default = f" or {literal(draft.spec.context_model)}" if draft.node and draft.spec.context_model else ""
    return f"models.get(current_context().model{default}, model)"


def _model(draft: Draft, name: str, indent: int, used: int) -> str:
    spec, provider = draft.spec, name.split(":")[0]
    if provider == "scripted":
        rules = [rule.model_dump(exclude_defaults=True) for rule in spec.script or ()]
        script = draft.constant("SCRIPT", SCENARIOS[spec.scenario].script if spec.script is None else rules)
        named = [f"model_name={literal(name)}"] * (name != provider)
        speaker = [f"speaker={literal(draft.node)}"] * bool(draft.node)
        return call("ScriptedModel", [f"script={script}", *named, *speaker], indent, used)
    return unscripted_model(name, spec.timeout, spec.base_url, indent, used)


def unscripted_model(name: str, timeout: float, base_url: str | None, indent: int, used: int) -> str:
    if name.split(":")[0] == "human":
        return "HumanModel()"
    if refusal := refusal_of(name, base_url):
        return call(
            "UnavailableModel", [f"model_name={literal(name)}", f"problem={literal(refusal)}"], indent, used
        )
    arguments = [literal(name), *model_arguments(name, timeout, base_url)]
    return call("init_chat_model", arguments, indent, used)


def write_tools(draft: Draft) -> None:
    spec = draft.spec
    if spec.tool_node:
        draft.body += [
            f"tool_node = {own_code(spec.tool_node)}",
            "tools = list(tool_node.tools_by_name.values())",
        ]
        return
    listed = tool_list([*spec.tools, *(STORE_TOOLS if spec.store else ())], 8, 8)
    draft.body += ["if tools is None:", f"    tools = {listed}"]
    if draft.unknown_tools:
        draft.body.append("tools = as_tools(tools)")
    if spec.return_direct:
        draft.body.append(f"tools = with_return_direct(tools, {literal(spec.return_direct, 4, 35)})")


def tool_list(names: list[str], indent: int, used: int) -> str:
    tools = [own_code(name) if is_reference(name) else name for name in dict.fromkeys(names)]
    return f"[{call('', tools, indent, used)[1:-1]}]"


def offered_tools(draft: Draft) -> str:
    """What the model is told about: the tools, and those that its provider runs."""
    builtin = draft.spec.builtin_tools
    return f"[*tools, *{draft.constant('BUILTIN_TOOLS', builtin)}]" if builtin else "tools"


def own_code(reference: str) -> str:
    return f"load_object({literal(reference)})"


def is_plain_text(draft: Draft) -> bool:
    """Whether the system prompt is sent as it was typed."""
    return draft.spec.prompt_kind == "text" and not draft.prompt_key


def prompt_function(draft: Draft) -> str | None:
    """Source for a function from the state to the model's messages, unless the prompt is plain text."""
    spec = draft.spec
    if not spec.prompt or is_plain_text(draft):
        return None
    if spec.prompt_kind == "function":
        return own_code(spec.prompt)
    lines, text = [], draft.constant("PROMPT", spec.prompt)
    if spec.prompt_kind == "template":
        lines.append(f"values = {'vars(current_context())' if has_context(spec) else '{}'}")
        text = f're.sub(r"\\{{(\\w+)\\}}", lambda m: str(values.get(m[1], m[0])), {text})'
    if key := draft.prompt_key:  # a stored run may be paused inside the loop without it
        given = "state.model_fields_set" if spec.state_type == "pydantic" else "state"
        text = f'state["{key}"] if "{key}" in {given} else {text}'
    lines += [f"text = {text}", 'return [SystemMessage(text), *state["messages"]]']
    head = f"def {draft.named('prompt')}(state: Any) -> list[AnyMessage]:"
    draft.definitions.append("\n    ".join([head, *lines]))
    return draft.named("prompt")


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
    if not draft.node:
        arguments = [*arguments, *["store=store"] * spec.store, "checkpointer=checkpointer"]
    for option in ("interrupt_before", "interrupt_after", "name"):
        if value := getattr(spec, option):
            arguments.append(f"{option}={literal(value, 8, len(option) + 1)}")
    limit = f".with_config(recursion_limit={spec.recursion_limit})" if spec.recursion_limit else ""
    draft.body.append(f"return {call(function, arguments, used=7 + len(limit))}{limit}")
