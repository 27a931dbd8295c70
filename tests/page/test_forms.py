"""The forms for a project's input, context and answers send what they show."""

import json
import runpy

import pytest
from playwright.sync_api import expect
from support.foreign import their_saver
from support.provider_server import ProviderServer
from support.running import write_files
from support.server import ROOT, Server

SOURCE = """
import operator, os
from dataclasses import dataclass, make_dataclass
from enum import Enum
from typing import Annotated, Literal, TypedDict
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel
from support.fake_model import SIX_SEVENS, multiply, scripted

def one_node(node, *schemas):
    return StateGraph(*schemas).add_node("node", node).add_edge(START, "node").compile()

class Said(TypedDict, total=False):
    said: str

class Wallet(BaseModel):
    credits: Annotated[int, operator.add] = 100
    said: str = "nothing"

class Size(Enum):
    SMALL = "s"

@dataclass
class Search:
    top_k: int = 3
    size: Size = Size.SMALL

def spend(state, config, runtime):
    return {"credits": -30, "said": f"{state.said}|{config['configurable']['top_k']}|{runtime.context.size}"}

wallet = one_node(spend, Wallet, Search)

class Order(MessagesState):
    note: str
    tags: list[str]
    said: str

def repeat(state):
    return {"said": repr([[m.text for m in state["messages"]], state["note"], state["tags"]])}

orders = one_node(repeat, Order, make_dataclass("Long", [(f"field_{n}", str, "x") for n in range(30)]))

class Delivery(BaseModel):
    speed: Literal["slow", "fast"]
    postcode: str
    order: int
    gift: bool = False

form = one_node(lambda state: {"said": repr(interrupt("How?", response_schema=Delivery))}, Said)
allowed = {"allowed_decisions": ["edit", "reject"]}
review = HumanInTheLoopMiddleware({"multiply": allowed}, interrupt_mode="per_call")
per_call = create_agent(scripted([SIX_SEVENS], "Done"), [multiply], middleware=[review])

@dataclass
class Place:
    region: str

def bill(state, config, runtime):
    return {"said": f"{config['configurable']['tenant']} in {runtime.context.region}"}

billing = one_node(bill, Said, Place)

def tenants(config):
    tenant, thread_id = config["configurable"]["tenant"], config["configurable"]["thread_id"]

    def node(state, config):
        return {"said": f"{tenant} {thread_id == config['configurable']['thread_id']}"}

    return one_node(node, Said)

def budget():
    from langchain_openai import ChatOpenAI
    model = ChatOpenAI(model="m", base_url=os.environ["MODEL_URL"], api_key="none")
    return one_node(lambda state: {"said": f"usage {model.invoke('Hi').usage_metadata}"[:26]}, Said)
"""
NAMES = ["wallet", "form", "per_call", "billing", "tenants", "budget"]
EXAMPLE = {
    "messages": [
        ["user", "One"],
        {"role": "assistant", "content": "Two"},
        {"role": "user", "content": "3\n4"},
    ],
    "note": "a\nb",
    "tags": ["x", "y"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    graphs = {
        "js": "./a.ts:graph",
        **{name: f"./shop.py:{name}" for name in NAMES},
        "order-agent": "./shop.py:orders",
    }
    config = {"graphs": graphs, "env": {"WHO": "file"}}
    files = {
        "shop.py": SOURCE,
        "langgraph.json": json.dumps(config),
        "inputs/order-agent.json": json.dumps(EXAMPLE),
    }
    return write_files(tmp_path_factory.mktemp("forms") / "shop", files)


@pytest.fixture(scope="module")
def shop(browser, folder):
    provider = ProviderServer()
    env = {
        "PYTHONPATH": str(ROOT / "tests"),
        "WHO": "shell",
        "MODEL_URL": provider.url("openai"),
        "NO_PROXY": "127.0.0.1",
    }
    server = Server(home=folder, cwd=folder, env=env)
    yield server
    server.stop()
    provider.close()
    assert "Traceback" not in server.log


def start(screen):
    screen.changing(lambda: screen.click("Start a run"))
    screen.at(0)


def finishes_with(screen, said):
    screen.click("Continue")
    screen.says("Finished")
    screen.tab("State")
    expect(screen.page.locator(".holder")).to_contain_text(said)


def test_the_first_graph_opens_and_its_defaults_are_sent(visit, shop):
    screen = visit(shop)
    screen.shows("Your shell's WHO is used")
    start(screen)
    finishes_with(screen, "nothing|3|Size.SMALL")
    expect(screen.page.locator(".holder")).to_contain_text("70")
    screen.unfold_input()
    screen.type("said", "")
    screen.type("top_k", "")
    expect(screen.page.get_by_label("top_k", exact=True)).to_have_attribute("placeholder", "Default: 3")
    start(screen)
    finishes_with(screen, '"|3|')
    screen.changing(lambda: screen.pick("Graph", "Loop builder"))
    screen.page.goto(screen.page.url.split("&run=")[0])
    screen.shows("Post-model hook")
    visit(shop, ready=False, graph="shop: js").shows("js is a JavaScript graph")


def test_an_example_input_is_sent_whole_and_start_stays_in_view(visit, shop):
    screen = visit(shop, graph="shop: order-agent")
    expect(screen.button("Start a run")).to_be_in_viewport(ratio=1)
    screen.type("field_29", "y")
    expect(screen.button("Start a run")).to_be_in_viewport(ratio=1)
    screen.type("tags", "x, y")
    screen.click("Start a run")
    screen.shows("tags is not valid JSON")
    screen.type("tags", '["x", "z"]')
    start(screen)
    screen.click("Continue")
    screen.says("Finished")
    run = json.loads(screen.download("Export", "JSON"))
    assert {"value": repr([["One", "Two", "3\n4"], "a\nb", ["x", "z"]])} in run["items"]


def test_an_answer_form_is_made_from_the_schema(visit, shop):
    screen = visit(shop, graph="shop: form")
    start(screen)
    screen.click("Continue")
    screen.page.get_by_label("speed *").select_option("fast")
    screen.type("postcode *", "0150")
    screen.click("Answer")
    screen.shows("'order' is a required property")
    screen.type("order *", "1234567890123456789")
    screen.click("Answer")
    screen.says("Finished")
    screen.tab("State")
    screen.shows("Delivery(speed='fast', postcode='0150', order=1234567890123456789, gift=False)")


def test_a_call_that_is_reviewed_by_itself_gets_its_allowed_buttons(visit, shop):
    screen = visit(shop, graph="shop: per_call")
    screen.chat("Go")
    screen.at(0)
    screen.click("Continue")
    expect(screen.page.locator(".request button")).to_have_text(["Edit", "Reject"])
    screen.page.locator(".request button").first.click()
    screen.type("Arguments (JSON)", '{"a": 6, "b": 100}')
    screen.click("Answer")
    expect(screen.messages("tool")).to_contain_text("600")


def test_models_are_called_as_invoke_calls_them_unless_streaming_is_chosen(visit, shop):
    screen = visit(shop, graph="shop: budget")
    start(screen)
    finishes_with(screen, "usage {'input_tokens': 11")
    screen.sidebar.get_by_text("Stream tokens").click()
    screen.shows("replies may differ")
    start(screen)
    finishes_with(screen, "usage None")
    screen.page.reload()
    screen.shows("replies may differ")


def test_a_factory_that_needs_a_setting_can_be_given_it(visit, shop):
    screen = visit(shop, ready=False, graph="shop: tenants")
    screen.shows("KeyError: 'tenant'")
    screen.type("Config (JSON)", '{"configurable": {"tenant": "acme"}}')
    screen.type("Input (JSON)", "{}")
    screen.click("Start a run")
    screen.at(0)
    finishes_with(screen, "acme True")
    screen.changing(lambda: screen.click("Restart"))
    finishes_with(screen, "acme True")


def test_a_missing_setting_can_be_given_to_the_open_run(visit, shop):
    screen = visit(shop, graph="shop: billing")
    screen.type("region *", "eu")
    start(screen)
    screen.click("Continue")
    screen.shows("KeyError")
    screen.unfold_input()
    screen.type("Config (JSON)", '{"configurable": {"tenant": "acme"}}')
    screen.click("Use in this run")
    screen.shows("The run is kept")
    screen.click("Retry")
    screen.at(1, "Finished")


def test_a_copied_thread_keeps_its_tenant_and_asks_for_its_context(visit, shop, folder, tmp_path):
    theirs = str(tmp_path / "theirs.sqlite")
    with their_saver(theirs) as saver:
        graph = runpy.run_path(str(folder / "shop.py"))["billing"].copy({"checkpointer": saver})
        graph.invoke({}, {"configurable": {"thread_id": "t", "tenant": "acme"}}, interrupt_before=["node"])
    screen = visit(shop)
    screen.open_database(theirs)
    screen.runs.click()
    screen.shows("Reading thread t")
    screen.pick("Graph", "shop: billing")
    screen.shows("region *")
    screen.click("Copy to my runs")
    screen.shows("region is required")
    screen.type("region *", "eu")
    screen.changing(lambda: screen.click("Copy to my runs"))
    finishes_with(screen, "acme in eu")


def test_a_thread_id_in_the_config_is_said_to_be_unused(visit, shop):
    screen = visit(shop, ready=False, graph="shop: tenants")
    screen.type("Config (JSON)", '{"configurable": {"tenant": "acme", "thread_id": "1"}}')
    screen.type("Input (JSON)", "{}")
    screen.click("Start a run")
    screen.shows("thread_id is not used")
    finishes_with(screen, "acme True")
    assert "run=1&" not in screen.page.url + "&"
