"""Try it, and the branches that it makes."""

from playwright.sync_api import expect


def variant(screen, name):
    return screen.page.get_by_role("region", name=name)


def test_three_wordings_take_eight_actions_and_a_reply_becomes_a_marked_branch(visit, tmp_path):
    screen = visit(script=[{"when": "Hi", "replies": [{"text": "Told: {system}"}]}], scenario="one_call")
    page = screen.page
    screen.changing(lambda: screen.chat("Hi"))
    screen.click("Continue")
    screen.at(1, "Finished")

    def write(text):
        expect(page.locator("textarea:focus")).to_have_accessible_name("System prompt")
        page.locator("textarea:focus").fill(text)

    actions = [
        (screen.tab, "Model input"),
        (screen.click, "Try it"),
        (write, "Be brief."),
        (screen.click, "Add a variant"),
        (write, "Be kind."),
        (screen.click, "Add a variant"),
        (write, "Be <b>bold</b>."),
        (screen.click, "Sample: 9 model calls"),
    ]
    assert len(actions) <= 8
    for action, argument in actions:
        action(argument)
    for name, wording in zip("ABC", ["Be brief.", "Be kind.", "Be <b>bold</b>."]):
        expect(variant(screen, f"Variant {name}").get_by_role("article")).to_contain_text([wording] * 3)
        expect(variant(screen, f"Variant {name}").get_by_role("listitem")).to_have_text("no tool 3 of 3")

    variant(screen, "Variant B").get_by_role("button", name="Use this reply").first.click()
    screen.shows("a tried prompt that is not in the code")
    screen.shows("This reply came from Try it")
    screen.tab("Messages")
    expect(screen.messages("ai")).to_contain_text("Told: Be kind.")
    screen.click("Rename the branch")
    page.keyboard.type("kind\n")
    picker = page.get_by_label("Shown branch")
    expect(picker.get_by_role("option")).to_have_text(["original", "kind"])

    picker.select_option("original")
    expect(screen.button("What was tried")).to_have_count(0)
    expect(screen.timeline).to_contain_text("kind")
    screen.tab("Model input")
    screen.click("Try it")  # its variants are still there
    variant(screen, "Variant C").get_by_role("button", name="Use this reply").first.click()
    expect(picker.get_by_role("option")).to_have_text(["original", "kind", "tried reply at step 0 #2"])

    (tmp_path / "run.html").write_bytes(screen.download("Export", "HTML"))
    screen.tab("Compare")
    screen.pick("Branch", "kind (to step 1, with a tried reply)")
    shared = visit((tmp_path / "run.html").as_uri())
    shared.page.get_by_label("Shown branch").select_option("kind")
    shared.click("What was tried")
    expect(shared.page.get_by_role("dialog")).to_contain_text("Be kind.")


def test_sampling_goes_on_behind_the_page_and_can_be_stopped(visit):
    screen = visit(script=[{"when": "Hi", "replies": [{"text": "Hello", "seconds": 1}]}], scenario="one_call")
    page, first = screen.page, variant(screen, "Variant A")
    screen.changing(lambda: screen.chat("Hi"))
    screen.click("Step")
    screen.at(1)
    screen.tab("Model input")
    screen.click("Try it")
    page.get_by_label("Samples of each").fill("11")
    screen.shows("Choose 1 to 10 samples")
    page.get_by_label("Samples of each").fill("10")
    page.get_by_role("checkbox", name="Sample As recorded").check()
    expect(screen.button("Sample: 20 model calls")).to_be_visible()
    page.keyboard.press("Control+Enter")
    page.keyboard.press("Escape")
    screen.shows("sampling, ")
    screen.click("Back", "Step", "Try it", "Stop")
    expect(first).to_contain_text("not made")
    screen.shows("Only the model is called")
    assert 2 <= first.get_by_role("article").count() < 10

    page.get_by_role("checkbox", name="Sample As recorded").uncheck()
    page.get_by_label("Samples of each").fill("1")
    page.get_by_label("Also edit").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.locator("textarea:focus").fill("Something else")
    expect(first).to_contain_text("Edited since these replies")
    page.keyboard.press("Control+Enter")
    expect(first).to_contain_text("no script for that")
    expect(first).to_contain_text("1 earlier wording")
