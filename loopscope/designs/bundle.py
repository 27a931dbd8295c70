"""A design as a project that runs anywhere: its module, the user's files that it needs, and its packages."""

import io
import json
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from loopscope.designs.code import module_source
from loopscope.designs.designs import Design, real_models, references
from loopscope.designs.needs import needs_of
from loopscope.designs.providers import package_of
from loopscope.files.paths import typed_path
from loopscope.files.reader import MAX_BYTES, MAX_MEGABYTES
from loopscope.files.sources import short_path
from loopscope.runtime.loader.models import key_variable
from loopscope.values.source_keys import source_holds_a_key


@dataclass(frozen=True)
class Bundle:
    module: str  # the name of the file that defines the graph
    files: dict[str, bytes]
    data: list[str]  # files that the code names. They may be private, so each goes in only if it is chosen
    left_out: list[str]  # a sentence for each thing that is needed and is not in it

    def zipped(self) -> bytes:
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, content in self.files.items():
                zipped.writestr(name, content)
        return archive.getvalue()


def bundle_of(spec: Design, chosen_data: Collection[str] = ()) -> Bundle:
    needs, here, models = needs_of(spec), Path.cwd(), real_models(spec)
    keys = [f"{name}=\n" for name in dict.fromkeys(map(key_variable, models)) if name]
    source = module_source(spec, for_server=True, reads_env=bool(keys))
    needs.add_libraries(source)
    taken = {part.removesuffix(".py") for file in needs.files for part in Path(short_path(str(file))).parts}
    module = "agent_loop.py" if "agent" in taken else "agent.py"
    config = {
        "dependencies": ["."],
        "graphs": {"agent": f"./{module}:graph"},
        **({"env": ".env"} if keys else {}),
    }
    packages = needs.packages | set(filter(None, map(package_of, models)))
    texts = {
        module: source,
        "langgraph.json": json.dumps(config, indent=2) + "\n",
        "requirements.txt": "".join(f"{_requirement(name)}\n" for name in sorted(packages, key=str.lower)),
        **({".env.example": "".join(keys)} if keys else {}),
    }
    files, data, left_out = {name: text.encode() for name, text in texts.items()}, [], []
    for path in sorted(needs.files | needs.data):
        name = short_path(str(path))
        if path.is_relative_to(here) and not path.name.startswith(".env") and path in needs.data:
            data.append(name)
            if name not in chosen_data:
                left_out.append(
                    f"{name}: your code names it, and it may be private. Choose it to include it."
                )
                continue
        if why := "the project has a file of that name" if name in files else _why_left_out(path):
            left_out.append(f"{name}: {why}.")
        else:
            files[name] = path.read_bytes()
    for reference in references(spec):
        if typed_path(reference).is_absolute():
            left_out.append(
                f"{reference}: this path holds only on this machine. Name it from the working folder."
            )
    return Bundle(module, files, data, [*left_out, *needs.unknown])


def _why_left_out(path: Path) -> str | None:
    if not path.is_relative_to(Path.cwd()):
        return "it is outside the working folder. Start Loopscope in a folder that holds it"
    if path.stat().st_size > MAX_BYTES:
        return f"it is larger than {MAX_MEGABYTES} MB. Copy it in yourself"
    if path.name.startswith(".env") or source_holds_a_key(path.read_text("utf-8", "replace")):
        return "it holds a key, and keys are never exported. Read the key from the environment instead"
    return None


def _requirement(package: str) -> str:
    with suppress(PackageNotFoundError):  # a provider's package need not be installed here
        return f"{package}>={version(package).partition('+')[0]}"
    return package
