"""What the page is sent of a run's output."""

from langgraph.graph import START, MessagesState, StateGraph
from support.fake_model import ask
from support.tab import Tab

from loopscope.records.ranges import unpack


def test_what_the_starts_router_prints_is_at_the_first_step(registry, begin):
    builder = StateGraph(MessagesState).add_node("work", lambda state: print("working"))
    builder.add_conditional_edges(START, lambda state: print("routing") or "work", ["work"])
    tab = Tab(registry, begin(builder.compile(), ask()))
    first = tab.step

    def pieces():
        return [(one["node"], one["text"]) for one in map(tab.value, unpack(first["output"]))]

    assert pieces() == [(START, "routing")]
    tab.press("continue")
    assert pieces() == [(START, "routing"), ("work", "working")]
