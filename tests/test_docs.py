"""Runs the docs' examples: a titled block is a file, `python` is run, and `console` is checked."""

import re
import shlex

import pytest
from support.running import cli
from support.server import ROOT

import loopscope
from loopscope.analysis.finding import kinds

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.S | re.M)


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name",
    [
        "loop-options.md",
        "projects.md",
        "findings.md",
        "reference.md",
        "graph-designs.md",
        "runs.md",
        pytest.param("following.md", marks=pytest.mark.slow),
    ],
)
def test_a_pages_examples_do_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, title, body in BLOCK.findall(text_of(name)):
        if title:
            (tmp_path / title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(body, {})
        for example in re.split(r"^\$ loopscope ", body, flags=re.M)[1:]:
            command, *expected = example.splitlines()
            result = cli(*shlex.split(command))
            assert result.err == ""
            assert [line for line in expected if line not in result.out] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_option_finding_and_method_is_documented():
    methods = [name for name in vars(loopscope.Debugger) if not name.startswith("_")]
    assert [
        name for name in loopscope.LoopSpec.model_fields if f"`{name}`" not in text_of("loop-options.md")
    ] == []
    assert [code for code in kinds() if f"`{code}`" not in text_of("findings.md")] == []
    assert [name for name in methods if f"`{name}(" not in text_of("reference.md")] == []
