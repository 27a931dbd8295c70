"""What a run has that no checkpoint holds: its untracked values, and the store that it was supplied with."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.cache.memory import InMemoryCache
from langgraph.store.base import Item
from langgraph.store.memory import InMemoryStore

from loopscope.compat.internals import store_tables
from loopscope.model.commands import Memory
from loopscope.model.events import Remembers
from loopscope.values.exact import is_data
from loopscope.values.objects import built


class Memories:
    """Owns those values, by thread id and by the name of each store. It hands them on to the next worker."""

    def __init__(self, report: Callable[[Remembers], None]) -> None:
        # A replay has a node cache of its own, so that it neither reads nor fills the real one.
        self.caches: dict[str, InMemoryCache[Any]] = defaultdict(InMemoryCache)
        self._report = report
        self._reported: dict[str, tuple[str, ...]] = {}
        self._stores: dict[str, InMemoryStore] = {}
        self._untracked: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)  # by thread and checkpoint

    def untracked(self, thread_id: str, checkpoint_id: str | None) -> dict[str, Any]:
        return self._untracked.get(thread_id, {}).get(checkpoint_id or "", {})

    def keep_untracked(self, thread_id: str, checkpoint_id: str, values: Mapping[str, Any]) -> None:
        if values:
            self._untracked[thread_id][checkpoint_id] = dict(values)
            self._remembers(thread_id, tuple(map(_untracked_value, values)))

    def give_untracked(self, thread_id: str, contents: Any) -> list[str]:
        unbuilt: list[str] = []
        for checkpoint_id, values in built(contents, unbuilt.append).items():
            self.keep_untracked(thread_id, checkpoint_id, values)
        return list(dict.fromkeys(unbuilt))

    def store(self, name: str, fresh: InMemoryStore, contents: Any) -> InMemoryStore:
        """A store that is here already keeps what it holds, and takes the embeddings of the fresh one."""
        store = self._stores.setdefault(name, fresh)
        store.index_config, store.embeddings = fresh.index_config, fresh.embeddings
        items, vectors = store_tables(store)
        for fields, embedded in built(contents or []):
            item = Item(**fields)
            items[item.namespace][item.key] = item
            if embedded:
                vectors[item.namespace][item.key] = embedded
        self.check_store(name)
        return store

    def check_store(self, name: str) -> None:
        if (
            name in self._stores
            and name not in self._reported
            and any([*store_tables(self._stores[name])[0].values()])
        ):
            self._remembers(name, ("what the store held",))

    def take(self, names: list[str] | None) -> dict[str, Memory]:
        stores = {name: store for name, store in self._stores.items() if names is None or name in names}
        threads = {name: steps for name, steps in self._untracked.items() if names is None or name in names}
        return {
            **{name: _store_memory(store) for name, store in stores.items()},
            **{name: _untracked_memory(steps) for name, steps in threads.items()},
        }

    def _remembers(self, name: str, what: tuple[str, ...]) -> None:
        before = self._reported.get(name, ())
        if not set(what) <= set(before):
            self._reported[name] = tuple(dict.fromkeys([*before, *what]))
            self._report(Remembers(name, self._reported[name]))


def _untracked_value(key: str) -> str:
    return f"the untracked value {key}"


def _untracked_memory(steps: Mapping[str, Mapping[str, Any]]) -> Memory:
    steps = dict(steps)
    live = {key: None for values in steps.values() for key, value in values.items() if not is_data(value)}
    kept = {id: {key: values[key] for key in values if key not in live} for id, values in steps.items()}
    return Memory(kept, tuple(map(_untracked_value, live)))


def _store_memory(store: InMemoryStore) -> Memory:
    (items, vectors), kept, lost = store_tables(store), [], []
    for item in [item for by_key in list(items.values()) for item in list(by_key.values())]:
        if is_data(item.value):
            fields = {name: getattr(item, name) for name in Item.__slots__}
            kept.append((fields, vectors.get(item.namespace, {}).get(item.key)))
        else:
            lost.append(f"the store's item {'/'.join((*item.namespace, item.key))}")
    return Memory(kept, tuple(lost))
