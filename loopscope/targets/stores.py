"""The store that a graph gets if it has none, as it would on a LangGraph server."""

from collections.abc import Sequence
from typing import Any

from langchain.embeddings import init_embeddings
from langgraph.store.memory import InMemoryStore

from loopscope.records.errors import LoopscopeError
from loopscope.runtime.loading.importing import import_object, user_code
from loopscope.targets.project import Project


def project_store(project: Project) -> tuple[InMemoryStore, list[str]]:
    """With notes. If the embeddings cannot be loaded, the graph still opens, and fails when it needs them."""
    if project.index is None:
        return InMemoryStore(), []
    name = project.index["embed"]
    try:
        with user_code(f"Loading {name}"):
            embed = (
                import_object(name, project.folder, project.roots)
                if ".py:" in name
                else init_embeddings(name)
            )
            index: Any = {**project.index, "embed": embed}
            return InMemoryStore(index=index), []
    except LoopscopeError as error:
        problem = f"The store cannot index or search text, because of store.index.embed. {error}"

    def refuse(texts: Sequence[str]) -> list[list[float]]:
        raise LoopscopeError(problem)

    index = {**project.index, "embed": refuse}
    return InMemoryStore(index=index), [problem]
