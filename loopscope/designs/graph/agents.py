"""Writes an agent node: a loop as the loop builder writes it, under names of its own."""

from functools import cache

from loopscope.designs import snippets
from loopscope.designs.designs import model_names
from loopscope.designs.engines import new_draft, write_loop
from loopscope.designs.graph.module import Module, function, listing, stem_of
from loopscope.designs.graph.outline import (
    STRUCTURED,
    Outline,
    answer_type,
    shares_the_state,
    shortens_the_conversation,
    system_prompt_of,
)
from loopscope.designs.graph.spec import AgentNode, GraphSpec, agents_of
from loopscope.designs.graph.templates import filling
from loopscope.designs.literals import call, literal
from loopscope.designs.providers import is_scripted
from loopscope.designs.spec import Key
from loopscope.designs.support import supported


def write_agent(module: Module, node: AgentNode) -> str:
    stem, draft = stem_of(node.name), new_draft(supported(node.loop), module.other_tools)
    if module.outline.keys_in_the_prompt(node):
        _take_the_prompt_from_the_state(draft, module.outline)

    @cache
    def named(name: str) -> str:
        if name == "State":
            title = stem.title().replace("_", "")
            return module.name(f"{title}State", f"{title}LoopState")
        if name == "SCRIPT" and node.loop.script is None:
            return module.sample_script(node.loop.scenario)
        return module.name(f"{stem.upper() if name.isupper() else stem}_{name}")

    draft.node, draft.named = node.name, named
    write_loop(draft)
    is_written = node.loop.script is None
    if (is_written or module.without_scripts) and any(map(is_scripted, model_names(node.loop))):
        del draft.constants[named("SCRIPT")]
    module.constants += draft.constants.values()
    builder = module.name(f"build_{stem}", f"build_{stem}_loop")
    module.definitions += [*draft.definitions, snippets.builder(builder, [], draft.body)]
    loop = f"{builder}(model, tools)"
    # A pipe, and not a function that invokes the loop, so that it runs under both invoke and ainvoke.
    if not shares_the_state(node):
        return f"{_write_input(module, node, draft.prompt_key)} | {loop} | {_write_output(module, node)}"
    steps = [_write_input(module, node, draft.prompt_key), loop] if draft.prompt_key else [loop]
    if draft.prompt_key or shortens_the_conversation(node):
        steps.append(_write_handing_back(module, node, draft.prompt_key))
    return " | ".join(steps)


def _take_the_prompt_from_the_state(draft: snippets.Draft, outline: Outline) -> None:
    """A subgraph sees only its own keys, so it gets one more, for the prompt that its parent fills in."""
    key = "system_prompt"
    while key in outline.keys:
        key += "_"
    keys = [*draft.spec.state_keys, Key(name=key)]
    draft.spec = draft.spec.model_copy(update={"state_keys": keys})
    draft.prompt_key = key


def _write_handing_back(module: Module, node: AgentNode, prompt_key: str) -> str:
    name, summary = module.name(f"update_from_{stem_of(node.name)}"), "What the agent hands back."
    lines = [f'state = {{key: value for key, value in state.items() if key != "{prompt_key}"}}'] * bool(
        prompt_key
    )
    if shortens_the_conversation(node):
        summary = "What a subgraph removes stays in its parent, unless it is removed there too."
        lines += [
            'messages = [RemoveMessage(id=REMOVE_ALL_MESSAGES), *state["messages"]]',
            'return {**state, "messages": messages}',
        ]
    else:
        lines.append("return state")
    module.definitions.append("\n".join(function(name, "dict[str, Any]", "dict[str, Any]", summary, lines)))
    return name


def _write_input(module: Module, node: AgentNode, prompt_key: str) -> str:
    name, lines, messages = module.name(f"brief_{stem_of(node.name)}"), [], 'state["messages"]'
    kinds = module.outline.kinds_at(node.name)
    if node.task:
        messages = "[HumanMessage(request)]"
        lines.append(f"request = {module.filled(node.name, 'task', node.task, kinds, 4, 10)}")
    keys = [f"{literal(key.name)}: state[{literal(key.name)}]" for key in node.loop.state_keys]
    if prompt_key:
        fill = filling(system_prompt_of(node.loop), kinds, module.outline.context_in_the_prompt(node))
        lines.append(f"system = {module.text_of(node.name, 'system', fill, 4, 9)}")
        keys.append(f'"{prompt_key}": system')
    lines.append("return " + listing([f'"messages": {messages}', *keys], 4, 7, "{}"))
    summary = "What the agent starts with."
    lines = function(name, module.state_type(node.name), "dict[str, Any]", summary, lines)
    module.definitions.append("\n".join(lines))
    return name


def _write_output(module: Module, node: AgentNode) -> str:
    name, structured = module.name(f"answer_of_{stem_of(node.name)}"), f'state.get("{STRUCTURED}")'
    if not node.key:
        entries = ['"messages": state["messages"][-1:]']
        entries += [f'"{STRUCTURED}": {structured}'] * node.loop.structured_output
    elif node.loop.structured_output:
        entries = [f"{literal(node.key)}: {structured} or {{}}"]
    else:
        kind, text = answer_type(module.outline.keys[node.key]), 'state["messages"][-1].text'
        entries = [
            f"{literal(node.key)}: {f'str({text})' if kind == 'str' else call('converted', [text, kind])}"
        ]
    lines = [f"return {listing(entries, 4, 7, '{}')}"]
    summary = "What the graph keeps of the agent's last state."
    module.definitions.append("\n".join(function(name, "dict[str, Any]", "dict[str, Any]", summary, lines)))
    return name


def context_of(spec: GraphSpec) -> list[str]:
    """The definitions of the one context that a run has, with the keys of every agent."""
    loops = [node.loop for node in agents_of(spec)]
    keys = {key.name: key for loop in loops for key in loop.context_keys}
    has_models, is_read = any(loop.context_models for loop in loops), any(map(snippets.reads_context, loops))
    return snippets.context_definitions(list(keys.values()), has_models, None, is_read)
