"""Writes the nodes that call a model once: model calls, and the choosers of model routers."""

from typing import Any

from loopscope.designs.graph.expressions import Kinds
from loopscope.designs.graph.module import Module, function, in_words, listing, stem_of
from loopscope.designs.graph.outline import answer_type
from loopscope.designs.graph.spec import ModelEdge, ModelNode, ModelUser, OutputField
from loopscope.designs.literals import call, literal
from loopscope.designs.providers import is_scripted
from loopscope.designs.snippets import unscripted_model

_SCHEMAS: dict[str, dict[str, Any]] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "list": {"type": "array", "items": {"type": "string"}},
    "dict": {"type": "object"},
}
_CONVERSATION = ['*state["messages"]']
_ROUTER_PROMPT = "Choose where to go next."


def write_model_call(module: Module, node: ModelNode) -> str:
    outline, name = module.outline, module.node_name(node.name)
    lists = [module.tool_lists[one.name] for one in outline.tools_after(node)]
    model = _write_model(module, node.name, node, has_tools=bool(lists))
    if lists:
        tools = lists[0] if len(lists) == 1 else f"as_tools([{', '.join(lists)}])"
        module.body.append(f"{model} = {model}.bind_tools({tools})")
    lines = _messages(module, node.name, node, node.prompt, outline.kinds_at(node.name))
    if node.output == "message":
        summary = "Add the model's reply to the conversation."
        lines.append(f'return {{"messages": [{model}.invoke(messages)]}}')
    elif node.output == "key" and answer_type(outline.keys[node.key]) == "str":
        summary = f"Put the model's reply in {node.key}."
        lines.append(f"return {{{literal(node.key)}: str({model}.invoke(messages).text)}}")
    else:
        fields = node.fields if node.output == "fields" else [OutputField(key=node.key)]
        summary = f"Have the model fill in {in_words(one.key for one in fields)}."
        properties = {
            one.key: _SCHEMAS[outline.keys[one.key].type]
            | ({"description": one.description} if one.description else {})
            for one in fields
        }
        schema = module.constant(node.name, "schema", _schema("Answer", "Your answer.", properties))
        lines.append(f"return ask_model({model}, messages, {schema})")
    module.body += ["", *function(name, module.state_type(node.name), "dict[str, Any]", summary, lines), ""]
    return name


def write_chooser(module: Module, node: str, edge: ModelEdge) -> str:
    name, model = module.node_name(node), _write_model(module, node, edge, has_tools=False)
    route = {
        "type": "string",
        "enum": list(dict.fromkeys(one.to for one in edge.routes)),
        "description": "\n".join(f"{one.to}: {one.description}".removesuffix(": ") for one in edge.routes),
    }
    lines = _messages(module, node, edge, edge.prompt or _ROUTER_PROMPT, module.outline.kinds)
    schema = module.constant(node, "schema", _schema("Route", "Where to go next.", {"route": route}))
    lines.append(f"reply = {call('ask_model', [model, 'messages', schema], 8, 8)}")
    lines.append('return Command(goto=reply["route"])')
    module.body += [
        "",
        *function(name, "State", "Command[Any]", "Let the model choose the next node.", lines),
        "",
    ]
    return name


def _schema(title: str, description: str, properties: dict[str, Any]) -> dict[str, Any]:
    head = {"title": title, "description": description, "type": "object"}
    return {**head, "properties": properties, "required": list(properties)}


def _write_model(module: Module, node: str, user: ModelUser, *, has_tools: bool) -> str:
    """Gives the model's variable."""
    variable = module.name(f"{stem_of(node)}_model", f"{stem_of(node)}_chat_model")
    used = len(f"{variable} = model or ")
    if not is_scripted(user.model):
        model = unscripted_model(user.model, user.timeout, user.base_url, 4, used)
    elif has_tools and not user.replies:  # an agent's script knows what to do with the sample tools
        script = module.sample_script("parallel")
        model = call("ScriptedModel", [f"script={script}", f"speaker={literal(node)}"], 4, used)
    else:
        replies = [one.model_dump(exclude_defaults=True) for one in user.replies]
        replies = [{"when": one.pop("when"), **one} if "when" in one else one for one in replies]
        arguments = [f"replies={module.constant(node, 'replies', replies)}"] if replies else []
        arguments += [f"model_name={literal(user.model)}"] * (user.model != "scripted")
        model = call("CannedModel", arguments, 4, used)
    module.body.append(f"{variable} = model or {model}")
    return variable


def _messages(module: Module, node: str, user: ModelUser, prompt: str, kinds: Kinds) -> list[str]:
    lines = []

    def message(kind: str, noun: str, template: str) -> list[str]:
        if not template:
            return []
        text = module.filled(node, noun, template, kinds, 8, len(noun) + 3)
        if text.isidentifier():
            return [f"{kind}({text})"]
        lines.append(f"{noun} = {text}")
        return [f"{kind}({noun})"]

    items = [
        *message("SystemMessage", "system", user.system),
        *_CONVERSATION * user.conversation,
        *message("HumanMessage", "prompt", prompt),
    ]
    return [*lines, f"messages = {items[0][1:] if items == _CONVERSATION else listing(items, 8, 11)}"]
