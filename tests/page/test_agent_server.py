"""An Agent Server's threads on the page."""

from pathlib import Path

from playwright.sync_api import expect
from support import served_graphs
from support.fake_model import ask

SECRET = "hunter-two-9"
_NOTE_DELAYS = """() => {
    const real = setTimeout;
    window.delays = [];
    window.setTimeout = (then, delay, ...rest) => (delays.push(delay), real(then, delay, ...rest));
}"""


def open_server(screen, url, variable=""):
    screen.opener("An Agent Server")
    fill_in(screen, url, variable)


def fill_in(screen, url, variable):
    screen.page.get_by_label("URL", exact=True).fill(url)
    screen.page.get_by_label("Variable with its key").fill(variable)
    screen.click("Open server")


def test_a_running_thread_is_followed_on_the_servers_graph_and_its_store_is_read(
    agent_server, visit, tmp_path
):
    client, gate = agent_server.client, tmp_path / "go"
    agent_server.thread("calculator", ask())
    id = client.threads.create(metadata={"team": "blue"})["thread_id"]
    client.runs.create(id, "waiting", input={"log": [str(gate)]})
    client.store.put_item(["a"], "<b>diet</b>", {"likes": "tea"})
    try:
        screen = visit()
        open_server(screen, agent_server.url)
        expect(screen.runs).to_have_count(2)
        screen.search_runs("team=blue")
        expect(screen.runs).to_have_count(1)
        screen.changing(screen.runs.click)
        screen.at(1, "wait")
        screen.shows("The server is running this thread")
        reading = screen.page.get_by_text(f"of {agent_server.url}. Nothing is written there.")
        expect(reading).to_be_visible()
        expect(reading.get_by_role("link")).to_have_count(0)
        expect(screen.node("b")).to_be_visible()
    finally:
        gate.touch()
    screen.at(3, "Finished")
    expect(screen.page.get_by_text("The server is running this thread")).to_have_count(0)
    screen.tab("Store")
    screen.click("Read the store")
    screen.shows("a / <b>diet</b>")


def test_a_copy_that_differs_waits_for_a_tick_and_the_key_is_kept_nowhere(agent_server, start, visit, home):
    agent_server.thread("typed", {"log": []})
    tests = str(Path(served_graphs.__file__).parents[1])
    app = start("support.served_graphs:typed", env={"PYTHONPATH": tests, "MINE": SECRET})
    screen = visit(app)
    open_server(screen, agent_server.url, "UNSET")
    screen.shows("is empty or not set")
    fill_in(screen, agent_server.url, "MINE")
    expect(screen.runs).to_have_count(1)
    screen.changing(screen.runs.click)
    screen.at(2, "Finished")

    screen.click("Copy to my runs")
    screen.shows("The copy would differ from the server")
    screen.page.get_by_text("Copy it anyway", exact=True).click()
    screen.changing(lambda: screen.click("Copy to my runs"))
    expect(screen.button("Close this thread")).to_have_count(0)
    screen.shows("anything has no declared type")
    screen.click("Back")
    screen.at(1, "bill")
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert SECRET not in screen.page.content() + screen.page.url + app.log + stored.decode("latin-1")


def test_the_list_asks_a_server_seldom_and_still_less_after_a_failure(agent_server, visit):
    agent_server.thread("calculator", ask())
    screen = visit()
    page = screen.page
    open_server(screen, agent_server.url)
    expect(screen.runs).to_have_count(1)
    page.evaluate(_NOTE_DELAYS)

    def rests_after_a_click(milliseconds):
        page.evaluate("delays.length = 0")
        screen.click("Faulty")
        page.wait_for_function("least => delays.some(one => one >= least)", arg=milliseconds)

    def refuse(route):
        listing = route.fetch().json()
        listing["page"]["unread"] = ["It has had too many requests."]
        route.fulfill(json=listing)

    rests_after_a_click(15_000)
    page.route("**/workspaces/*/runs", refuse)
    rests_after_a_click(30_000)
    screen.shows("It has had too many requests.")
    rests_after_a_click(60_000)
