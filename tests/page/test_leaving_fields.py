"""A click that leaves a field waits for it, and is not used if the field is refused."""

import pytest
from playwright.sync_api import expect
from support.canvas import Canvas
from support.projects import eventually

NOT_USED = "Your click on Continue was not used, because what you typed was refused."


def condition(screen):
    screen.node("tools").click()
    return screen.page.get_by_label("Condition: Break before"), "len(messages) = 2", "len(messages) == 2"


def option(screen):
    screen.section("Limits")
    return screen.page.get_by_label("Recursion limit", exact=True), "many", "30"


def name_of_a_node(screen):
    screen.click("Extend as a graph")
    return Canvas(screen).form.get_by_label("Name", exact=True), "__end__", "helper"


def controls_sent(screen):
    return sum('"do":"control"' in (request.post_data or "") for request in screen.requests)


@pytest.mark.journey
@pytest.mark.matrix
@pytest.mark.parametrize("how", ["click", "double click", "Enter, then a click"])
@pytest.mark.parametrize("place", [condition, option, name_of_a_node])
def test_a_click_that_leaves_a_refused_field_runs_nothing(visit, place, how):
    screen = visit()
    field, bad, good = place(screen)
    field.fill(bad)
    if how.startswith("Enter"):
        field.press("Enter")
        expect(field).to_have_attribute("aria-invalid", "true")
    screen.button("Continue").click(click_count=1 + (how == "double click"))
    screen.shows(NOT_USED)
    expect(field).to_have_value(bad)
    field.fill(good)
    assert controls_sent(screen) == 0
    screen.click("Continue")
    screen.says("Breakpoint before tools" if place is condition else "Finished")
    assert controls_sent(screen) == 1


@pytest.mark.parametrize("late", ["**/sessions/*", "**/builder/builder.js"], ids=["its steps", "its editor"])
def test_word_of_an_unused_click_outlasts_the_arrival_of_the_run(visit, late):
    screen, held = visit(), []
    loop = screen.page.locator(".loopscope").get_attribute("data-session")
    screen.page.route(late, lambda route: held.append(route))
    field, bad, good = name_of_a_node(screen)
    field.fill(bad)
    screen.button("Continue").click()
    expect(field).to_have_attribute("aria-invalid", "true")
    screen.page.unroute(late)  # which lets the held requests go
    expect(screen.page.locator(".loopscope")).not_to_have_attribute("data-session", loop)
    screen.says("Paused before agent")
    screen.shows(NOT_USED)
    field.fill(good)
    field.press("Enter")
    expect(screen.page.get_by_text(NOT_USED)).to_have_count(0)
    assert controls_sent(screen) == 0


def test_a_click_that_leaves_the_name_of_no_tool_runs_nothing(visit):
    screen = visit()
    screen.tab("Breakpoints")
    screen.page.get_by_label("Tool name").fill("send_emial")
    screen.page.keyboard.press("Enter")
    screen.button("Add anyway").wait_for()
    screen.click("Continue")
    screen.shows(NOT_USED)
    assert controls_sent(screen) == 0


@pytest.mark.parametrize("is_restarted", [False, True])
def test_no_word_of_an_outage_outlasts_it_and_nothing_typed_is_lost(visit, start, is_restarted):
    screen = visit(server := start())
    screen.click("Extend as a graph")
    canvas = Canvas(screen)
    canvas.open("Model")
    canvas.click("+Function")  # unfinished, so that no run asks the server for news
    canvas.click("agent")
    server.stop() if is_restarted else screen.page.context.set_offline(True)
    canvas.type("System prompt", "Typed meanwhile")
    screen.click("Undo")
    expect(screen.page.get_by_text("The server is not answering")).to_have_count(2)
    start(port=server.port) if is_restarted else screen.page.context.set_offline(False)
    expect(screen.page.get_by_text("The server is not answering")).to_have_count(0)
    screen.shows("This was not applied")

    def applies():  # after a long outage, Streamlit's own dialog takes the keys until it has reconnected
        canvas.form.get_by_label("System prompt").press("Control+Enter")
        return "Typed+meanwhile" in screen.page.url

    eventually(applies)
    assert canvas.edges() == {"start>agent", "agent>function", "function>end"}


def test_a_corrected_field_is_not_taken_for_refused_when_its_form_is_redrawn(visit):
    screen = visit()
    field, bad, good = option(screen)
    field.fill(bad)
    field.press("Enter")
    expect(field).to_have_attribute("aria-invalid", "true")
    field.fill(good)
    screen.sidebar.locator(".properties summary").first.dispatch_event("click")  # keeps the focus
    screen.click("Continue")
    screen.says("Finished")
