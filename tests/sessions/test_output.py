"""What the page is sent of a run's output."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy
from support.fake_model import ask
from support.tab import Tab

from loopscope.model.ranges import unpack


def test_what_the_starts_router_prints_is_at_the_first_step(registry, begin):
    builder = StateGraph(MessagesState).add_node("work", lambda state: print("working"))
    builder.add_conditional_edges(START, lambda state: print("routing") or "work", ["work"])
    tab = Tab(registry, begin(builder.compile(), ask()))
    tab.press("step")
    first = tab.step

    def pieces():
        return [(one["node"], one["text"]) for one in map(tab.value, unpack(first["output"]))]

    assert pieces() == [(START, "routing")]
    tab.press("continue")
    assert pieces() == [(START, "routing"), ("work", "working")]


def test_each_attempt_at_a_task_has_its_own_output(registry, begin):
    tries = []

    def work(state):
        tries.append(1)
        print(f"try {len(tries)}")
        if len(tries) < 3:
            raise ConnectionError("no line")

    policy = RetryPolicy(max_attempts=2, initial_interval=0, jitter=False)
    builder = StateGraph(MessagesState).add_node(work, retry_policy=policy).add_edge(START, "work")
    tab = Tab(registry, begin(builder.compile(), ask()))
    first = tab.step
    tab.press("step")
    tab.move("retry")
    pieces = [(one["attempt"], one["text"]) for one in map(tab.value, unpack(first["output"]))]
    assert pieces == [(1, "try 1"), (2, "try 2"), (3, "try 3")]
