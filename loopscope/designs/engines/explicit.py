"""A plain StateGraph that can be read from top to bottom, and answers every tool call exactly once."""

from loopscope.designs import snippets
from loopscope.designs.literals import call, literal
from loopscope.designs.snippets import Draft
from loopscope.designs.spec import LoopSpec

_STRUCTURED = '"generate_structured_response"'


def write(draft: Draft) -> None:
    spec = draft.spec
    own = {"remaining_steps": ("RemainingSteps", "25")}
    if spec.pre_model_hook:
        own["llm_input_messages"] = ("list[AnyMessage]", "Field(default_factory=list)")
    if spec.max_tool_rounds is not None:
        own["tool_rounds"] = ("int", "0")
    if spec.structured_output:
        own["structured_response"] = ("Any", "None")
    snippets.write_state(draft, own)
    _model_node(draft)
    _routers(draft)
    context = ", context_schema=Context" if snippets.has_context(spec) else ""
    draft.body += ["", f"builder = StateGraph({draft.named('State')}{context})"]
    _nodes(draft)
    _edges(draft)
    snippets.write_return(draft, "builder.compile", [])


def _entry(spec: LoopSpec) -> str:
    return '"pre_model_hook"' if spec.pre_model_hook else '"model"'


def _exit(spec: LoopSpec) -> str:
    return _STRUCTURED if spec.structured_output else "END"


def _own_nodes(spec: LoopSpec) -> dict[str, str]:
    return {name: f"{name}_tool" for name in spec.own_nodes}


def _optional(spec: LoopSpec, key: str, default: str = "") -> str:
    return (
        f"state.{key}" if spec.state_type == "pydantic" else f'state.get("{key}"{default and ", "}{default})'
    )


def _model_node(draft: Draft) -> None:
    spec = draft.spec
    model = snippets.chosen_model(draft) if spec.context_models else "model"
    messages = 'state["messages"]'
    if spec.pre_model_hook:
        messages = f"{_optional(spec, 'llm_input_messages')} or {messages}"
    lines = [f"messages = {messages}"]
    if prompt := snippets.prompt_function(draft):
        if spec.prompt_kind == "function":
            draft.body.append(f"prompt = {prompt}")
            prompt = "prompt"
        pydantic = 'state.model_copy(update={"messages": messages})'
        state = pydantic if spec.state_type == "pydantic" else '{**state, "messages": messages}'
        lines.append(f"messages = {prompt}({state})")
    elif spec.prompt:
        lines.append(f"messages = [SystemMessage({draft.constant('PROMPT', spec.prompt)}), *messages]")
    if spec.context_models:
        lines.append(f"bound = {model}.bind_tools({snippets.offered_tools(draft)})")
    else:
        offered = snippets.offered_tools(draft)
        may_be_empty = not spec.builtin_tools and (draft.unknown_tools or not spec.tools)
        draft.body.append(f"bound = model.bind_tools({offered})" + " if tools else model" * may_be_empty)
    lines.append("reply = bound.invoke(messages)")
    if spec.name:
        lines.append(f"reply.name = {literal(spec.name)}")
    # Running the tools must leave room for the model to answer, and for the graph to end.
    reserve = 3 + bool(spec.pre_model_hook) + 2 * bool(spec.post_model_hook) + spec.structured_output
    lines.append(f'added = admit_reply(reply, out_of_steps=state["remaining_steps"] < {reserve})')
    if spec.max_tool_rounds is None:
        lines.append('return {"messages": added}')
    else:
        lines += [
            'new_turn = state["messages"][-1].type == "human"',
            f"rounds = 0 if new_turn else {_optional(spec, 'tool_rounds', '0')}",
            "asks = len(added) > 1 or bool(pending_calls(added))",
            'return {"messages": added, "tool_rounds": rounds + asks}',
        ]
    _function(draft, "call_model", "dict[str, Any]", "Ask the model what to do next.", lines)
    if spec.structured_output:
        schema = draft.constant("RESPONSE_SCHEMA", spec.response_schema)
        lines = [
            f"formatter = {model}.with_structured_output({schema})",
            'return {"structured_response": formatter.invoke(state["messages"])}',
        ]
        _function(
            draft, "format_answer", "dict[str, Any]", "Ask the model again, for the answer as data.", lines
        )


def _routers(draft: Draft) -> None:
    spec, nodes = draft.spec, _own_nodes(draft.spec)
    node = f'{draft.constant("OWN_NODES", nodes)}.get(call["name"], "tools")' if nodes else '"tools"'
    limit = []
    if spec.max_tool_rounds is not None:
        most = draft.constant("MAX_TOOL_ROUNDS", spec.max_tool_rounds)
        limit = [f"if {_optional(spec, 'tool_rounds', '0')} > {most}:", '    return "round_limit"']
    if spec.post_model_hook and limit:
        _function(
            draft,
            "check_rounds",
            "str",
            "Stop if the rounds are used up.",
            [*limit, 'return "post_model_hook"'],
        )
        limit = []
    if spec.version == "v2":
        dispatch = [f"    return [Send({node}, [call]) for call in calls]"]
    elif nodes:
        dispatch = [
            "    batches: dict[str, list[Any]] = {}",
            "    for call in calls:",
            f"        batches.setdefault({node}, []).append(call)",
            "    return [Send(node, batch) for node, batch in batches.items()]",
        ]
    else:  # given the whole state, a ToolNode would also run the calls that a hook has answered
        dispatch = ['    return [Send("tools", calls)]' if spec.post_model_hook else '    return "tools"']
    lines = [
        *limit,
        'if calls := pending_calls(state["messages"]):',
        *dispatch,
        'if state["messages"][-1].type == "tool":  # every call was refused, so the model tries again',
        f"    return {_entry(spec)}" if spec.post_model_hook else '    return "tools"',
        f"return {_exit(spec)}",
    ]
    _function(draft, "after_model", "Any", "Run the tools that the model asked for, or finish.", lines)
    if spec.return_direct or draft.unknown_tools:
        draft.body += ["", "direct = {one.name for one in tools if one.return_direct}"]
        lines = [
            'calls = latest_reply(state["messages"]).tool_calls',
            f'return END if any(call["name"] in direct for call in calls) else {_entry(spec)}',
        ]
        _function(draft, "after_tools", "str", "End the run if a return_direct tool was called.", lines)


def _function(draft: Draft, name: str, returns: str, summary: str, lines: list[str]) -> None:
    state = draft.named("State")
    draft.body += ["", f"def {name}(state: {state}) -> {returns}:", f'    """{summary}"""']
    draft.body += [f"    {line}" for line in lines]


def _nodes(draft: Draft) -> None:
    spec = draft.spec
    errors = f"handle_tool_errors={spec.tool_errors != 'raise'}"
    nodes = {
        "pre_model_hook": snippets.pre_hook(draft),
        "model": "call_model",
        "post_model_hook": snippets.post_hook(draft),
        "tools": "tool_node" if spec.tool_node else f"ToolNode(tools, {errors})",
        **{
            node: f"ToolNode([one for one in tools if one.name == {literal(name)}], {errors})"
            for name, node in _own_nodes(spec).items()
        },
        "round_limit": spec.max_tool_rounds is not None and "round_limit",
        "generate_structured_response": spec.structured_output and "format_answer",
    }
    draft.body += [call("builder.add_node", [literal(n), code], used=0) for n, code in nodes.items() if code]


def _edges(draft: Draft) -> None:
    spec = draft.spec
    entry, end, limited = _entry(spec), _exit(spec), spec.max_tool_rounds is not None
    tool_nodes = ['"tools"', *map(literal, _own_nodes(spec).values())]

    def edge(source: str, target: str) -> str:
        return f"builder.add_edge({source}, {target})"

    def choice(source: str, router: str, targets: list[str], indent: int = 4) -> str:
        return call("builder.add_conditional_edges", [source, router, f"[{', '.join(targets)}]"], indent, 0)

    lines = [edge("START", entry)]
    if spec.pre_model_hook:
        lines.append(edge(entry, '"model"'))
    targets = [*tool_nodes, end]
    if spec.post_model_hook:
        hook = '"post_model_hook"'
        lines.append(
            choice('"model"', "check_rounds", [hook, '"round_limit"']) if limited else edge('"model"', hook)
        )
        lines.append(choice(hook, "after_model", [entry, *targets]))
    else:
        lines.append(choice('"model"', "after_model", targets + ['"round_limit"'] * limited))
    for node in tool_nodes:
        if draft.unknown_tools:
            lines += ["if direct:", "    " + choice(node, "after_tools", [entry, "END"], 8)]
            lines += ["else:", "    " + edge(node, entry)]
        else:
            lines.append(
                choice(node, "after_tools", [entry, "END"]) if spec.return_direct else edge(node, entry)
            )
    if limited:
        lines.append(edge('"round_limit"', end))
    if spec.structured_output:
        lines.append(edge(_STRUCTURED, "END"))
    draft.body += lines
