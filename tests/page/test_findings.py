"""Faults are counted and marked, and notes are quiet."""

from playwright.sync_api import expect


def card(screen, code):
    return screen.page.locator(f'[data-finding="{code}"]')


def test_faults_that_raise_no_error_are_shown_with_their_line(visit):
    screen = visit(graph="Example: fault_state")
    screen.at(0)
    screen.click("Continue")
    screen.at(3, "Finished")
    screen.page.get_by_role("tab", name="Findings (4)").click()
    expect(card(screen, "unknown_node")).to_contain_text("Write 'ship' in place of 'shipp'")
    expect(card(screen, "unknown_node").locator(".location")).to_contain_text("quiet_faults.py:")
    expect(screen.node("shipp")).to_have_count(0)
    card(screen, "changed_in_place").get_by_role("button", name="Show where").click()
    screen.at(1)
    screen.shows("changed in place by the router with_a_gift of price at step 1")


def test_a_note_is_not_counted_and_breaks_only_when_asked(visit):
    screen = visit(graph="Example: fault_routing")
    screen.at(0)
    screen.tab("Breakpoints")
    screen.page.get_by_role("checkbox", name="Break on any fault").check()
    screen.click("Step")
    screen.at(1)
    screen.page.get_by_role("tab", name="Findings", exact=True).click()
    screen.shows("No faults up to this step")
    card(screen, "undeclared_edge").get_by_role("checkbox", name="Break on undeclared_edge").check()
    expect(screen.page.get_by_role("tab", name="Breakpoints (2)")).to_be_visible()
    screen.click("Back")
    screen.at(0)
    screen.click("Continue")
    screen.at(1, "Breakpoint before triage")
