"""A graph's store: the one that it gets if it has none, as on a LangGraph server, and what it holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from loopscope.model.commands import LoadGraph, StoreContents
from loopscope.model.errors import LoopscopeError
from loopscope.runtime.loader.user_code import import_object, user_code
from loopscope.values.plain import plain

_PAGE = 100  # items


def project_store(project: LoadGraph) -> tuple[InMemoryStore, list[str]]:
    """With notes. If the embeddings cannot be loaded, the graph still opens, and fails when it needs them."""
    if project.index is None:
        return InMemoryStore(), []
    name = project.index["embed"]
    try:
        with user_code(f"Loading {name}"):
            embed = _embeddings(name, project)
            index: Any = {**project.index, "embed": embed}
            return InMemoryStore(index=index), []
    except LoopscopeError as error:
        problem = f"The store cannot index or search text, because of store.index.embed. {error}"

    def refuse(texts: Sequence[str]) -> list[list[float]]:
        raise LoopscopeError(problem)

    index = {**project.index, "embed": refuse}
    return InMemoryStore(index=index), [problem]


def _embeddings(name: str, project: LoadGraph) -> Any:
    if ".py:" in name:
        return import_object(name, Path(project.base), [Path(root) for root in project.roots])
    from langchain.embeddings import (
        init_embeddings,  # a project that names no provider need not have langchain
    )

    return init_embeddings(name)


def contents_of(store: BaseStore | None, skip: int) -> StoreContents:
    if store is None:
        raise LoopscopeError("This graph has no store.")
    found = store.search((), limit=_PAGE + 1, offset=skip, refresh_ttl=False)
    items = [
        plain({name: getattr(item, name) for name in ("namespace", "key", "value", "updated_at")})
        for item in found[:_PAGE]
    ]
    return StoreContents(type(store).__name__, items, len(found) > _PAGE)
