"""Each builder's latest design and its history outlast the page and the server."""

import shutil
import stat
from pathlib import Path

import pytest
from support.running import write_files
from support.tab import Tab

from loopscope.builder import history_file
from loopscope.builder.builders import Builders
from loopscope.builder.edits import EDIT
from loopscope.designs.designs import changed_options
from loopscope.sessions.registry import Registry
from loopscope.sources.own_runs import OwnRuns
from loopscope.web.address import link_to, workspace_at
from loopscope.web.builder import edit
from loopscope.web.choices import BUILDER, GRAPH_BUILDER
from loopscope.web.launch import Launch

FIXTURE = Path(__file__).parents[1] / "fixtures" / "builder-history-v1.jsonl"


@pytest.fixture
def page(tmp_path):
    """Opens an address on a server that has just been started."""
    registries = []

    def page(link=(), launch=None):
        if registries:
            registries[-1].close_all()
        registries.append(Registry(OwnRuns(tmp_path / "runs.sqlite")))
        space = workspace_at(dict(link), launch or Launch(), registries[-1])
        space.refresh()
        return space

    yield page
    registries[-1].close_all()


def do(space, what, **fields):
    answer = edit(space, EDIT.validate_python({"do": what, **fields}))
    assert "refused" not in answer
    return changed_options(space.editor.design)


def put(editor, field, value):
    editor.apply(EDIT.validate_python({"do": "set", "field": field, "value": value}))


def undone(editor):
    """The prompts that Undo goes back through."""
    prompts = [editor.design.prompt]
    while editor.versions.past:
        editor.apply(EDIT.validate_python({"do": "undo"}))
        prompts.append(editor.design.prompt)
    return prompts


def choose(space, choice):
    space.choose(choice)
    space.refresh()
    return changed_options(space.editor.design)


def test_the_builder_that_is_not_shown_keeps_its_design_and_history(page):
    space = page()
    loop = do(space, "set", field="post_model_hook.stock", value="approval")
    space.extend()
    space.refresh()
    extended = changed_options(space.editor.design)
    drawing = do(space, "add", type="model")
    space = page(link_to(space))
    assert choose(space, BUILDER) == loop
    space = page(link_to(space))
    assert choose(space, GRAPH_BUILDER) == drawing
    assert do(space, "undo") == extended
    space = page()
    assert (space.choice, changed_options(space.editor.design)) == (BUILDER, loop)
    assert (choose(space, GRAPH_BUILDER), do(space, "redo")) == (extended, drawing)


@pytest.mark.parametrize("is_stepped", [False, True])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_what_is_set_but_off_outlasts_a_reload(page, home, is_stepped, elsewhere):
    space = page({"engine": "explicit", "max_tool_rounds": "2"})
    design = do(space, "set", field="engine", value="prebuilt")
    if is_stepped:
        Tab(space.registry, space.session).press("step")
    if elsewhere:
        shutil.rmtree(home / "designs")
    space = page(link_to(space))
    assert changed_options(space.editor.design) == design == {"max_tool_rounds": 2}
    assert space.session.info.stepped == is_stepped


def test_a_hook_that_is_off_comes_back_after_a_restart_and_in_the_extended_graph(page):
    space = page({"post_model_hook": "approval"})
    do(space, "set", field="post_model_hook", value=False)
    space = page(link_to(space))
    space.extend()
    space.refresh()
    drawn = do(space, "set", field="nodes.0.loop.post_model_hook", value=True)
    choose(space, BUILDER)
    assert do(space, "set", field="post_model_hook", value=True) == drawn["nodes"][0]["loop"]
    assert drawn["nodes"][0]["loop"] == {"post_model_hook": "approval"}


@pytest.mark.parametrize("link", [{"prompt": "Theirs"}, {"graph": BUILDER}, {"run": "gone"}])
def test_a_link_opens_its_own_design_and_undo_returns_to_the_latest(page, link):
    do(page(), "set", field="prompt", value="Mine")
    space = page(link)
    assert space.editor.design.prompt == link.get("prompt")
    assert do(space, "undo") == {"prompt": "Mine"}


def test_a_reload_does_not_go_back_to_the_file_that_the_server_was_started_with(page, tmp_path):
    launch = Launch(str(write_files(tmp_path, {"design.json": '{"prompt": "Filed"}'}) / "design.json"))
    space = page((), launch)
    do(space, "set", field="prompt", value="")
    assert undone(page(link_to(space), launch).editor) == [None, "Filed", None]


def test_undo_brings_back_the_run_that_was_stepped(page):
    space = page()
    stepped = space.session.info.thread_id
    Tab(space.registry, space.session).press("step")
    do(space, "set", field="preset Structured answer", value=None)
    assert not space.session.info.stepped
    do(space, "undo")
    assert (space.session.info.thread_id, len(space.editor.versions.future)) == (stepped, 1)


def test_two_tabs_undo_their_own_edits_and_both_are_kept():
    one, other = Builders().loop, Builders().loop
    for editor, prompt in ((one, "a"), (other, "b"), (one, "c")):
        put(editor, "prompt", prompt)
    assert undone(Builders().loop) == ["c", "b", "a", None]
    assert (undone(one), undone(other)) == (["c", "a", None], ["b", None])


def test_a_design_with_own_code_needs_consent_only_in_another_folder(page, tmp_path, monkeypatch):
    for name in ("here", "there"):
        write_files(tmp_path / name, {"own.py": "open('imported', 'w').close()"})
    monkeypatch.chdir(tmp_path / "here")
    put(Builders().loop, "pre_model_hook.own", "own.py:hook")
    link = {"pre_model_hook": "own.py:hook"}
    space = workspace_at(link, Launch(), Registry(OwnRuns(tmp_path / "runs.sqlite")))
    assert (space.offered, changed_options(space.editor.design)) == (None, link)
    monkeypatch.chdir(tmp_path / "there")
    assert page(link).offered.pre_model_hook == "own.py:hook"
    editor = page().editor
    assert (editor.design.pre_model_hook, "imports files from" in editor.notice) == (None, True)
    assert not (tmp_path / "there" / "imported").exists()
    assert changed_options(editor.versions.past[-1].design()) == link


def test_a_long_history_is_shortened_and_a_torn_line_is_passed_over(home, monkeypatch):
    monkeypatch.setattr(history_file, "MOST_UNDONE", 2)
    editor, file = Builders().loop, home / "designs" / "loop-builder.jsonl"
    for prompt in "abc":
        put(editor, "prompt", prompt)
        file.write_bytes(file.read_bytes() + b'\n{"format": 1, "mo')
    for move in ("undo", "redo") * 3 + ("undo",):
        editor.apply(EDIT.validate_python({"do": move}))
    size = file.stat().st_size
    Builders()
    assert (file.stat().st_size < size, stat.S_IMODE(file.stat().st_mode)) == (True, 0o600)
    editor = Builders().loop
    assert [one.design().prompt for one in editor.versions.future] == ["c"]
    assert undone(editor) == ["b", "a", None]


def test_a_design_that_cannot_be_kept_is_still_edited_and_says_so(home):
    (home / "designs").write_text("a file in the folder's place")
    put(editor := Builders().loop, "prompt", "Mine")
    assert (editor.design.prompt, "cannot keep its design" in editor.notice) == ("Mine", True)


def test_format_1_opens_whole(home):
    write_files(home, {"designs/loop-builder.jsonl": FIXTURE.read_text()})
    editor = Builders().loop
    assert [one.design().prompt for one in editor.versions.future] == ["Undone"]
    put(editor, "post_model_hook", True)
    assert changed_options(editor.design) == {"prompt": "Be brief.", "post_model_hook": "approval"}


@pytest.mark.parametrize("link", [{"graph": "nowhere"}, {"engine": "no such"}], ids=str)
def test_a_stale_address_leaves_the_kept_loop(page, link):
    put(page().editor, "prompt", "Be brief.")
    assert page({**link, "run": "gone"}).builders.loop.design.prompt == "Be brief."
