"""The private names by which calls are served, and by which a pool is lent a thread."""

import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.tools import BaseTool

from loopscope.compat import calls
from loopscope.compat.executors import lend_a_thread

REPLACED = {
    BaseChatModel: ("_generate_with_cache", "_agenerate_with_cache", "_stream", "_astream", "_serialized"),
    BaseLLM: ("_generate", "_agenerate", "_agenerate_helper", "_stream", "_astream"),
    BaseTool: ("_to_args_and_kwargs", "_run", "_arun"),
}


@pytest.mark.parametrize("kind", REPLACED)
def test_each_method_that_is_wrapped_or_replaced_exists(kind):
    assert [name for name in (*calls._ENTRIES[kind], *REPLACED[kind]) if name not in vars(kind)] == []


def test_a_tool_checks_its_arguments_before_it_looks_up_what_runs_them():
    source = inspect.getsource(inspect.unwrap(BaseTool.run))
    assert source.index("self._to_args_and_kwargs(") < source.index("self._run, *tool_args")


def test_a_pool_that_is_lent_a_thread_runs_what_was_waiting():
    held = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(held.wait)
        waiting = pool.submit(lambda: "ran")
        take_back = lend_a_thread(pool)
        try:
            assert waiting.result(30) == "ran"
        finally:
            take_back()
            held.set()
