"""The call tree, the search in a run, content in its own form, the cost, the store and the panels."""

import re
import sys

import pytest
from playwright.sync_api import expect
from support.programs import EXEC
from support.running import write_files

PROJECT = """
    import asyncio, json, os, sys, time
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolRetryMiddleware, before_model, dynamic_prompt
    from langchain.tools import ToolRuntime, tool
    from langchain_core.documents import Document
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import interrupt

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def model(*moves):
        usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
        usage |= {"input_token_details": {"cache_read": 250}, "output_token_details": {"reasoning": 20}}
        facts = {"usage_metadata": usage, "response_metadata": {"model_name": "gpt-4.1"}}
        calls = [[{"name": name, "args": args, "id": name}] for name, args in moves[:-1]]
        replies = [AIMessage("", tool_calls=one, **facts) for one in calls]
        return Model(messages=iter([*replies, AIMessage(moves[-1], **facts)]))

    tries = []

    @tool
    def read_filing(name: str) -> str:
        "Reads one."
        tries.append(name)
        if len(tries) == 1:
            raise ConnectionError("the archive is busy")
        words = ["Restated" if n in (5, 2900) else "nothing" for n in range(3000)]
        return "".join(f"Line {n} says {word}.\\n" for n, word in enumerate(words))

    @tool
    def list_orders() -> str:
        "Lists them."
        orders = [{"id": 12345678901234567890 + n, "note": "<b>n</b>" * 9} for n in range(20)]
        return json.dumps({"orders": orders})

    @dynamic_prompt
    def dated(request):
        return f"{request.system_prompt}\\nToday is Monday."

    helper = create_agent(
        model(("read_filing", {"name": "Q3"}), ("list_orders", {}), "It was 48.7."),
        [read_filing, list_orders],
        system_prompt="Read closely.\\nBe brief.",
        middleware=[dated, ToolRetryMiddleware(initial_delay=0, jitter=False)],
        name="helper",
    )

    @tool
    def delegate(task: str, runtime: ToolRuntime) -> str:
        "Asks the helper."
        runtime.store.put(("notes",), "asked", {"task": task})
        return helper.invoke({"messages": [task]})["messages"][-1].text

    idle = before_model(lambda state, runtime: None, name="Idle")
    leading = model(("delegate", {"task": "Find Q3"}), "Q3 was 48.7.")
    graph = create_agent(leading, [delegate], middleware=[idle])

    class Shelf(MessagesState):
        files: dict
        found: list

    def write(state):
        menu = Document("Tea is 3 EUR.", metadata={"source": "menu.pdf", "page": 4})
        return {"files": {"/plan.md": "one\\ntwo\\nthree\\n"}, "found": [menu]}

    def revise(state):
        return {"files": {"/plan.md": "zero\\none\\nthree\\n", "/new.md": "x"}}

    shelf = StateGraph(Shelf).add_sequence([write, revise]).add_edge(START, "write").compile()

    @tool
    def wait_for_a_file() -> str:
        "Waits."
        while not os.path.exists("go"): time.sleep(0.02)
        return "There."

    waiting = create_agent(model(("wait_for_a_file", {}), "Done."), [wait_for_a_file])

    def odd(state):
        answer = interrupt("Go on?")
        odd = {"page_content": "doc", "id": {"style": "position: fixed", "onboarding": "x"}}
        note = {"role": "ai", "content": f"Noted {answer}.", "score": "a rare word"}
        return {"found": [odd], "files": {"said": [note]}, "messages": [("ai", "Noted kiwi.")]}

    asking = StateGraph(Shelf).add_node(odd).add_edge(START, "odd").compile()

    def count(state):
        for number in range(1500):
            list_orders.invoke({})

    many = StateGraph(MessagesState).add_node(count).add_edge(START, "count").compile()

    async def lock_the_checkpointer():
        async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            locked, config = shelf.copy({"checkpointer": saver}), {"configurable": {"thread_id": "t"}}
            await locked.ainvoke({"messages": []}, config)
            async for _ in saver.alist(config):
                await locked.ainvoke({"messages": []}, config)

    if __name__ == "__main__":
        asyncio.run(lock_the_checkpointer()) if sys.argv[1:] else waiting.invoke({"messages": ["Go"]})
"""


@pytest.fixture
def running(start, visit, tmp_path):
    write_files(tmp_path, {"agent.py": PROJECT})

    def running(name="graph", to_the_end=True):
        screen = visit(start(f"agent.py:{name}", "--input", '{"messages": ["What was Q3?"]}', cwd=tmp_path))
        screen.click("Continue")
        if to_the_end:
            screen.says("Finished")
        return screen

    return running


def test_a_wrong_answer_leads_to_a_sub_agents_result_and_the_page_moves_along(running):
    screen = running()
    expect(screen.rows("turn")).to_contain_text("What was Q3? → Q3 was 48.7.")
    expect(screen.rows("agent")).to_contain_text(
        re.compile(r"helper Find Q3 → It was 48.7.*1 failed.*3.15K\$0.0061")
    )
    expect(screen.rows("node")).to_have_count(0)  # each only made one call, or was idle
    assert screen.timeline.locator(".caption").all_text_contents() == [
        "input",
        "model",
        "delegate",
        "model",
    ]
    screen.click("from helper")
    expect(screen.rows("agent")).to_have_attribute("aria-selected", "true")
    screen.rows("agent").click()
    expect(screen.rows("tool", "read_filing")).to_contain_text(["the archive is busy", "attempt 2"])
    screen.rows("tool", "read_filing").last.click()
    screen.at(2, "Before model")
    expect(screen.page.locator('[data-id="tools|0:tools"][data-state="ran"]')).to_have_count(1)
    expect(screen.part("Input")).to_contain_text('"name": "Q3"')
    expect(screen.part("Output")).to_contain_text("Line 5 says Restated.")
    screen.page.get_by_label("Break on a call to read_filing", exact=True).check()
    screen.tab("Breakpoints")
    screen.shows("read_filing")

    screen.rows("middleware", "dated").click()
    expect(screen.part("Change of system_prompt").locator("ins")).to_have_text("+ Today is Monday.")
    screen.page.keyboard.press("ArrowDown")
    screen.click("Try it")
    expect(screen.page.get_by_role("dialog")).to_contain_text("As recorded")
    screen.page.keyboard.press("Escape")
    screen.page.get_by_label("Every span").check()
    screen.tree.press("Home")
    expect(screen.rows("node").first).to_contain_text("Idle.before_model")
    screen.tree.press("ArrowLeft")
    expect(screen.rows()).to_have_count(1)


def shown_match(screen):
    """The line of the match that is marked, if it can be seen."""
    return screen.page.wait_for_function(
        """() => {
            const [range] = CSS.highlights.get("loopscope-shown") ?? [];
            if (!range) return false;
            const [node, { x, y }] = [range.startContainer, range.getBoundingClientRect()];
            const isSeen = node.getRootNode().elementFromPoint(x + 2, y + 4) === node.parentElement;
            return isSeen && node.data.slice(0, range.endOffset).split("\\n").at(-1);
        }"""
    ).json_value()


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_search_goes_to_each_match_also_in_folded_parts(running, visit, tmp_path, is_shared):
    screen = running()
    if is_shared:
        (tmp_path / "run.html").write_bytes(screen.download("Export", "HTML"))
        screen = visit((tmp_path / "run.html").as_uri())
    screen.timeline.press("/")
    screen.page.keyboard.type("restated")
    screen.shows("2 matches in 1 place")
    screen.shows("helper (Find Q3) › read_filing Q3 · output")
    for key, line in (("Enter", 5), ("Enter", 2900), ("Shift+Enter", 5)):
        screen.page.keyboard.press(key)
        assert shown_match(screen) == f"Line {line} says Restated"
    for text, line in (
        ("today is mon", "Today is Mon"),
        ("is busy", "the archive is busy"),
        ("567909", "567909"),
    ):
        screen.search.fill(text)
        screen.search.press("Enter")
        assert shown_match(screen).endswith(line)
    screen.search.fill("(nowhere")
    screen.shows("That text is nowhere in this run.")
    screen.search.fill("")
    expect(screen.tree.locator('[aria-selected="true"]')).to_contain_text("list_orders")
    expect(screen.part("Output").locator(".json")).not_to_have_count(0)
    expect(screen.part("Output").locator("b")).to_have_count(0)
    expect(screen.part("Output")).to_contain_text("12345678901234567890")


def test_the_example_has_its_images_and_files_also_when_shared(visit, tmp_path):
    screen = visit(graph="Example: briefing")
    screen.click("Continue")
    screen.says("Finished")
    (tmp_path / "run.html").write_bytes(screen.download("Export", "HTML"))
    for one in (screen, visit((tmp_path / "run.html").as_uri())):
        one.tab("State")
        one.page.get_by_role("group", name="Files").get_by_text("/notes/hilltop.md").click()
        one.shows("The hilltop museum had 620 visitors.")
        one.rows("agent", "hilltop").click()
        one.rows("tool", "draw_chart").click()
        expect(one.part("Output").get_by_role("img")).to_have_js_property("naturalWidth", 260)
        expect(one.button("researcher: hilltop")).to_have_attribute("aria-current", "true")


def test_files_show_their_change_and_documents_their_source(running):
    screen = running("shelf")
    screen.tab("State")
    files = screen.page.get_by_role("group", name="Files")
    expect(files.locator("summary")).to_contain_text(
        [re.compile("/new.md.*new"), re.compile("/plan.md.*changed")]
    )
    expect(files.locator("ins, del")).to_have_text(["+ zero", "− two"])
    expect(screen.page.locator(".document")).to_have_text(re.compile("menu.pdf.*page 4.*Tea is 3 EUR"))


def test_each_figure_of_the_cost_leads_to_its_call_and_the_store_is_shown(running):
    screen = running()
    screen.tab("Cost")
    screen.shows("5 model calls, 5,000 tokens in (1,250 cached), 250 out (100 reasoning)")
    expect(screen.page.get_by_role("table", name="Cost by agent").get_by_role("row")).to_contain_text(
        ["Agent", re.compile(r"helper Find Q3\s*3.*\$0.0061"), re.compile(r"2.*\$0.0040")]
    )
    expect(screen.page.locator(".pointed")).to_contain_text("25% cached. results of read_filing")
    assert screen.download("CSV of this branch").decode().count('"model call"') == 5
    tools = screen.page.get_by_role("table", name="Cost by tool")
    tools.get_by_text("list_orders").click()
    tools.get_by_text("helper (Find Q3) › list_orders").click()
    expect(screen.tree.locator('[aria-selected="true"]')).to_contain_text("list_orders")
    screen.tab("Cost")
    screen.page.get_by_role("application").click(position={"x": 3, "y": 100})
    expect(screen.tree.locator('[aria-selected="true"]')).to_contain_text("calls delegate")
    screen.tab("Store")
    expect(screen.page.locator(".store .key")).to_contain_text("wrotenotes / asked")
    screen.click("Read the store")
    screen.shows("1 item in this InMemoryStore")


@pytest.mark.parametrize("is_attached", [False, True])
def test_a_call_that_waits_shows_for_how_long_and_its_stack(running, start, visit, tmp_path, is_attached):
    if is_attached:
        screen = visit(start("--", sys.executable, "agent.py", program=EXEC, cwd=tmp_path))
    else:
        screen = running("waiting", to_the_end=False)
    expect(screen.rows("tool")).to_contain_text(re.compile(r"wait_for_a_file.*running.*\d\.\d s"))
    screen.rows("tool").click()
    screen.click("Show its stack")
    expect(screen.page.locator(".stacks .frame").first).to_contain_text('while not os.path.exists("go")')
    (tmp_path / "go").touch()
    expect(screen.part("Output")).to_contain_text("There.")
    expect(screen.button("Show its stack")).to_have_count(0)


def test_a_call_that_hangs_on_its_checkpointer_says_so(running, start, visit, tmp_path):
    server = start("--", sys.executable, "agent.py", "locked", program=EXEC, cwd=tmp_path)
    screen = visit(server)
    screen.tab("Runs")
    screen.page.get_by_text("waits for AsyncSqliteSaver").locator("visible=true").first.click()
    screen.shows("The call waits for AsyncSqliteSaver to load the thread, whose lock is held elsewhere.")
    expect(screen.rows("turn")).to_contain_text("running")
    screen.rows("turn").click()
    screen.click("Show its stack")
    expect(screen.page.locator(".stacks")).to_contain_text("lock_the_checkpointer")
    server.process.terminate()  # which ends the program too
    server.process.wait(30)


def test_only_the_rows_in_sight_are_drawn(running):
    screen = running("many")
    expect(screen.page.locator(".sheet")).to_have_css("height", f"{1502 * 24}px")
    screen.tree.press("End")
    expect(screen.tree.locator('[aria-selected="true"]')).to_be_in_viewport()
    expect(screen.tree.locator('[aria-selected="true"]')).to_have_attribute("aria-posinset", "1500")
    assert screen.rows().count() < 40


def test_panels_are_resized_and_closed_and_stay_so(running):
    screen = running()
    calls = screen.page.get_by_role("region", name="Calls")
    before = calls.bounding_box()
    divider = screen.page.get_by_role("separator", name="Width of the graph and the calls")
    divider.hover()
    screen.page.mouse.down()
    screen.page.mouse.move(before["x"] + before["width"] - 100, 500)
    screen.page.mouse.up()
    screen.click("Close Graph")
    screen.page.reload()
    expect(screen.button("Open Graph")).to_be_visible()
    after = calls.bounding_box()
    assert after["width"] < before["width"] - 80
    assert after["height"] > before["height"] + 150
    screen.click("Open Graph", "Close Calls")
    screen.timeline.press("/")
    expect(screen.search).to_be_focused()
    expect(screen.node("model")).to_be_visible()


def test_the_first_screen_has_no_calls_until_something_has_run(visit):
    screen = visit()
    expect(screen.tree).to_be_hidden()
    expect(screen.page.locator(".inspector").get_by_role("tab")).to_have_count(6)
    screen.click("Step")
    expect(screen.rows("model")).to_have_count(1)


def test_a_selected_text_is_followed_to_its_origin_and_each_link_goes_to_its_span(running):
    screen = running()
    screen.select_word(screen.messages("ai").last, "48.7")
    screen.click("Follow the selection")
    expect(screen.search).to_have_value("48.7")
    expect(screen.part("Follow").get_by_role("status")).to_contain_text("helper")
    screen.page.locator('[data-event="origin"]').click()
    expect(screen.part("Output")).to_contain_text("It was 48.7.")
    assert shown_match(screen) == "It was 48.7"

    screen.search.fill("LINE  2900 says restated")
    screen.search.press("Alt+Enter")
    expect(screen.page.locator('[data-event="origin"]')).to_contain_text("The tool read_filing returned it.")
    expect(screen.page.locator('[data-event="lost"]')).to_contain_text("helper")
    screen.search.fill("<b>never said</b>")
    screen.click("Follow")
    expect(screen.part("Follow").get_by_role("status")).to_contain_text("nowhere")
    screen.search.fill("")
    expect(screen.rows("agent")).to_be_visible()


def test_a_request_is_set_against_the_same_agents_last_one(running):
    screen = running()
    screen.tab("Model input")
    difference = screen.part("Since the last request")
    expect(difference.locator(".change")).to_contain_text(
        ["model added 1 model message", "tools added a result of delegate"]
    )
    expect(difference).to_contain_text("The shared prefix ends at the end of the previous request")
    screen.click("Show that one")
    expect(screen.tree.locator('[aria-selected="true"]')).to_contain_text("calls delegate")
    expect(difference).to_contain_text("This agent's first request")


def test_turns_branches_and_odd_values_are_told_as_they_are(running):
    screen = running("asking", to_the_end=False)

    def answer():
        screen.page.locator(".question.waiting textarea").fill("yes")
        screen.page.locator(".asking .primary").click()
        screen.says("Finished")

    expect(screen.rows("node")).to_contain_text("waiting")
    answer()
    expect(screen.rows("node").first).to_contain_text("waited")
    screen.chat("Again")
    screen.click("Close Inspector", "Continue")
    answer()  # a question opens the inspector
    screen.tab("State")
    expect(screen.page.locator('[data-key="found"]')).to_contain_text("position: fixed")
    screen.search.fill("noted kiwi")
    expect(screen.page.locator(".result .where").first).to_contain_text("odd · output")
    screen.search.fill("a rare word")
    screen.search.press("Enter")
    assert shown_match(screen).endswith("a rare word")
    screen.search.fill("")

    screen.timeline.press("Home")
    screen.click("Rerun from here")
    screen.page.get_by_role("dialog").get_by_role("button").first.click()
    expect(screen.rows("turn").last).to_contain_text("turn 1, rerun")
