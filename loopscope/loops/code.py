"""A design as Python source. The app runs this source, and export hands it to the user."""

import io
import json
import zipfile
from collections.abc import Collection, Sequence
from importlib.metadata import version
from pathlib import Path

from loopscope.errors import LoopscopeError
from loopscope.loops import writing
from loopscope.loops.engines import agent, explicit, prebuilt
from loopscope.loops.linking import with_parts_copied
from loopscope.loops.providers import key_variable, package_of
from loopscope.loops.spec import LoopSpec, is_reference, real_models
from loopscope.loops.support import unsupported
from loopscope.reading import read_file

_ENGINES = {"prebuilt": prebuilt.write, "explicit": explicit.write, "create_agent": agent.write}


def wiring_source(spec: LoopSpec, *, other_tools: bool = False, without: Sequence[str] = ()) -> str:
    """Defines `build_graph`, and leaves its imports to `linking`. `without` names constants to leave out."""
    for option, reason in unsupported(spec).items():
        raise LoopscopeError(f"The {spec.engine} engine does not take {option}. {reason}")
    if spec.tool_node and (spec.return_direct or spec.tool_errors or spec.store or other_tools):
        raise LoopscopeError(
            "tool_node brings its own tools and error handling, so return_direct, tool_errors, store and "
            "other tools would have no effect. Set those on your ToolNode instead."
        )
    draft = writing.Draft(spec, other_tools or bool(spec.tool_node) or any(map(is_reference, spec.tools)))
    writing.write_context(draft)
    writing.write_models(draft)
    writing.write_tools(draft)
    _ENGINES[spec.engine](draft)
    draft.constants = {name: line for name, line in draft.constants.items() if name not in without}
    return draft.source()


def module_source(spec: LoopSpec, *, for_server: bool = False) -> str:
    """A LangGraph server supplies the store itself, and refuses a graph that has one."""
    store = "store=InMemoryStore()" if spec.store and not for_server else ""
    source = f"{wiring_source(spec)}\n\ngraph = build_graph({store})\n"
    return f'"""A tool-calling agent loop. The compiled graph is `graph`."""\n\n{with_parts_copied(source)}'


def module_name(own_files: Collection[str]) -> str:
    """`agent.py`, unless one of the user's files that it imports has that name."""
    return "agent_loop.py" if any(Path(file).name == "agent.py" for file in own_files) else "agent.py"


def project_zip(spec: LoopSpec, own_files: Collection[str] = ()) -> bytes:
    """Of the user's files that the design imports, those under the working folder are included."""
    name = module_name(own_files)
    providers = real_models(spec)
    source = module_source(spec, for_server=True)
    libraries = ["langgraph", "langchain" if "from langchain." in source else "langchain-core"]
    requirements = [f"{name}>={version(name)}" for name in libraries] + sorted(
        filter(None, map(package_of, providers))
    )
    keys = [f"{name}=\n" for name in map(key_variable, providers) if name]
    config = {
        "dependencies": ["."],
        "graphs": {"agent": f"./{name}:graph"},
        **({"env": ".env"} if keys else {}),
    }
    files = {
        name: source,
        "langgraph.json": json.dumps(config, indent=2) + "\n",
        "requirements.txt": "".join(f"{line}\n" for line in requirements),
        **({".env.example": "".join(keys)} if keys else {}),
    }
    for path in map(Path, own_files):
        if path.is_relative_to(Path.cwd()):
            files[path.relative_to(Path.cwd()).as_posix()] = read_file(path)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for file, text in files.items():
            zipped.writestr(file, text)
    return archive.getvalue()
