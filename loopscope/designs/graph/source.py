"""A graph design that has no problems, as the source of `build_graph`. `linking` supplies its imports."""

from loopscope.designs import snippets
from loopscope.designs.designs import has_store
from loopscope.designs.graph.agents import context_of, write_agent
from loopscope.designs.graph.expressions import to_python
from loopscope.designs.graph.model_calls import write_chooser, write_model_call
from loopscope.designs.graph.module import Module, function, in_words, listing, node_literal, stem_of
from loopscope.designs.graph.outline import MESSAGES, STRUCTURED_RESPONSE, Outline, answer_type
from loopscope.designs.graph.spec import (
    AgentNode,
    Assignment,
    ConditionEdge,
    Edge,
    FanOutEdge,
    FixedEdge,
    FunctionEdge,
    GraphSpec,
    JoinEdge,
    ModelEdge,
    ModelNode,
    Node,
    QuestionNode,
    SetNode,
    StateKey,
    ToolsNode,
    chooser_names,
    targets_of,
)
from loopscope.designs.literals import call, literal
from loopscope.designs.spec import is_reference
from loopscope.model.shape import DRAWN_ROUTER

_REDUCERS = {"append": "append", "add": "operator.add", "merge": "operator.or_"}


def graph_source(spec: GraphSpec, *, other_tools: bool = False, without_scripts: bool = False) -> str:
    module, context = Module(Outline(spec), other_tools, without_scripts=without_scripts), context_of(spec)
    module.definitions += [*context, _state_class(module.outline)]
    _write_tool_lists(module)
    nodes, edges = [_added_node(module, node) for node in spec.nodes], []
    choosers = chooser_names(spec)
    for index, edge in enumerate(spec.edges):
        if isinstance(edge, ModelEdge):
            name, chooser = literal(choosers[index]), write_chooser(module, choosers[index], edge)
            targets = f"destinations={_tuple(_targets(edge))}"
            nodes.append(call("builder.add_node", [name, chooser, targets], used=0))
            edges.append(f"builder.add_edge({node_literal(edge.source)}, {name})")
        else:
            edges.append(_added_edge(module, edge))
    arguments = [*["store=store"] * has_store(spec), "checkpointer=checkpointer"]
    arguments += [f"name={literal(spec.name)}"] * bool(spec.name)
    limit = f".with_config(recursion_limit={spec.recursion_limit})" if spec.recursion_limit else ""
    body = [
        *module.body,
        f"builder = StateGraph(State{', context_schema=Context' * bool(context)})",
        *nodes,
        *[""] * bool(nodes),
        *edges,
        f"return {call('builder.compile', arguments, used=7 + len(limit))}{limit}",
    ]
    build = snippets.builder("build_graph", snippets.kept_parameters(has_store(spec)), body)
    return snippets.joined(["\n".join(module.constants), *module.definitions, build])


def _state_class(outline: Outline) -> str:
    lines = [f"    {key.name}: {_annotation(key)}" for key in outline.keys.values() if key is not MESSAGES]
    return "\n".join(["class State(MessagesState):", *(lines or ['    """Only the conversation."""'])])


def _annotation(key: StateKey) -> str:
    """By itself, LangGraph starts a key that has a reducer empty, and any other key with no value at all."""
    if key is STRUCTURED_RESPONSE:
        return "Annotated[dict[str, Any] | None, starts_at(None)]"
    channel = _REDUCERS.get(key.reducer, "")
    if key.initial or not channel:
        initial = float(key.initial) if key.type == "float" else key.initial
        channel = call("starts_at", [literal(initial, 12), *[channel] * bool(channel)], 8, 0)
    return "Annotated" + listing([snippets.type_of(key.type), channel], 4, len(key.name) + 11)


def _write_tool_lists(module: Module) -> None:
    for node in module.outline.spec.nodes:
        if isinstance(node, ToolsNode):
            stem = stem_of(node.name)
            name = module.name("toolbox" if stem == "tools" else f"{stem}_tools")
            tools = f"{snippets.tool_list(node.tools, 4, len(name) + 32)} if tools is None else tools"
            is_plain = not (module.other_tools or any(map(is_reference, node.tools)))
            module.body.append(f"{name} = {tools if is_plain else f'as_tools({tools})'}")
            module.tool_lists[node.name] = name


def _added_node(module: Module, node: Node) -> str:
    arguments = [literal(node.name), *_action(module, node), *["defer=True"] * node.defer]
    if node.retries:
        arguments.append(f"retry_policy=RetryPolicy(max_attempts={node.retries + 1}, retry_on=Exception)")
    return call("builder.add_node", arguments, used=0)


def _action(module: Module, node: Node) -> list[str]:
    """The arguments of `add_node` that say what the node does."""
    match node:
        case AgentNode():
            return [write_agent(module, node)]
        case ModelNode():
            return [write_model_call(module, node)]
        case ToolsNode():
            errors = f"handle_tool_errors={node.tool_errors == 'message'}"
            return [f"ToolNode({module.tool_lists[node.name]}, {errors})"]
        case QuestionNode():
            return [_define(module, node, "Pause for a person's answer.", _question(module, node))]
        case SetNode():
            entries = [f"{literal(one.key)}: {_assigned(module.outline, node, one)}" for one in node.values]
            summary = f"Update {in_words(one.key for one in node.values)}." if entries else "Change nothing."
            return [_define(module, node, summary, [f"return {listing(entries, 4, 7, '{}')}"])]
    # LangGraph would otherwise take keys and reducers from the function's annotation too.
    return [f"as_node({snippets.own_code(node.function)})", "input_schema=State"]


def _assigned(outline: Outline, node: SetNode, one: Assignment) -> str:
    value = to_python(one.value, outline.kinds_at(node.name), is_stored=True).text
    key = outline.keys[one.key]
    if not one.overwrite or key.reducer == "replace":
        return value
    # The reducer is also what makes messages of texts and dicts, and gives them ids.
    return f"Overwrite(add_messages([], {value}))" if key is MESSAGES else f"Overwrite({value})"


def _define(module: Module, node: Node, summary: str, lines: list[str]) -> str:
    name, state = module.node_name(node.name), module.state_type(node.name)
    module.definitions.append("\n".join(function(name, state, "dict[str, Any]", summary, lines)))
    return name


def _question(module: Module, node: QuestionNode) -> list[str]:
    outline = module.outline
    text = module.filled(node.name, "question", node.prompt, outline.kinds_at(node.name), 4, 10)
    kind = answer_type(outline.keys[node.key]) if node.key else "str"
    choices = [f"choices={literal(node.choices, 8, 8)}"] * bool(node.choices)
    written = f"{literal(node.key)}: reply" if node.key else '"messages": [HumanMessage(reply)]'
    asking = call("ask_person", ["request", *[kind] * (kind != "str"), *choices], 4, 8)
    return [f"request = {text}", f"reply = {asking}", f"return {{{written}}}"]


def _added_edge(module: Module, edge: Edge) -> str:
    match edge:
        case FixedEdge():
            return call("builder.add_edge", [node_literal(edge.source), node_literal(edge.to)], used=0)
        case JoinEdge():
            sources = literal(list(dict.fromkeys(edge.sources)), 8)
            return call("builder.add_edge", [sources, node_literal(edge.to)], used=0)
        case FunctionEdge():
            router = f"as_router({snippets.own_code(edge.router)})"
        case ConditionEdge():
            router = _write_conditions(module, edge)
        case FanOutEdge():
            router = _write_fan_out(module, edge)
    arguments = [node_literal(edge.source), router, listing(_targets(edge), 8, 0)]
    return call("builder.add_conditional_edges", arguments, used=0)


def _targets(edge: Edge) -> list[str]:
    return [node_literal(name) for name in dict.fromkeys(targets_of(edge).values())]


def _tuple(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else call("", items, 8, 13)


def _write_conditions(module: Module, edge: ConditionEdge) -> str:
    name, lines = module.name(f"{DRAWN_ROUTER}after_{stem_of(edge.source)}"), []
    for case in edge.cases:
        condition = to_python(case.when, module.outline.kinds).text
        lines += [f"if {condition}:", f"    return {node_literal(case.to)}"]
    lines.append(f"return {node_literal(edge.otherwise)}")
    summary = "Take the first route whose condition holds."
    module.definitions.append("\n".join(function(name, "State", "str", summary, lines)))
    return name


def _write_fan_out(module: Module, edge: FanOutEdge) -> str:
    name = module.name(f"{DRAWN_ROUTER}each_to_{stem_of(edge.to)}")
    items = to_python(edge.each, module.outline.kinds)
    send = f"Send({literal(edge.to)}, {{**state, {literal(edge.item)}: item}})"
    otherwise = f" or {node_literal(edge.otherwise)}" if edge.otherwise else ""
    lines = [f"items = {items.text}", f"return [{send} for item in items]{otherwise}"]
    returns = "list[Send] | str" if otherwise else "list[Send]"
    module.definitions.append(
        "\n".join(function(name, "State", returns, "Start a task for each item.", lines))
    )
    return name
