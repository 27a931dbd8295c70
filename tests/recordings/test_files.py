"""Which files of a folder are replayed, and what writing one again keeps."""

import json
from pathlib import Path

import pytest
from support.running import cli

from loopscope.files.reader import MAX_BYTES
from loopscope.recordings import reader

TEXT = (Path(__file__).parents[1] / "fixtures" / "recording-v1.json").read_text()
SORTED = json.dumps({**json.loads(TEXT), "config": {"tags": ["Be kind. " * 50]}}, sort_keys=True)


def test_a_folder_reports_each_file_that_cannot_be_read(tmp_path):
    damaged = {
        "empty": (b"", "is empty"),
        "cut": (TEXT[:25].encode(), "is not valid JSON"),
        "big": (SORTED.encode() + b" " * MAX_BYTES, "is larger than the limit"),
        "byte": (TEXT.encode().replace(b"Oslo", b"\xd8slo"), "is not UTF-8"),
        "wide": (TEXT.encode("utf-16"), "is not UTF-8"),
        "kind": (TEXT.replace('"kind": "recording",', "").encode(), "is not a recording"),
    }
    for name, (data, _) in damaged.items():
        (tmp_path / f"{name}.json").write_bytes(data)
    (tmp_path / "link.json").symlink_to("gone")
    result = cli("replay", tmp_path)
    assert [name for name, (_, said) in damaged.items() if f"{name}.json {said}" not in result.err] == []
    assert (result.status, "link.json: No such file" in result.err) == (2, True)


def test_a_folder_replays_a_sorted_recording_and_passes_over_other_json(tmp_path):
    others = ["[]", '{"a": 1, "a": 2}', '{"track": {"kind": "recording"}}', "[]" + " " * MAX_BYTES]
    for name, text in {"sorted": SORTED, ".hidden": "", **dict(enumerate(others))}.items():
        (tmp_path / f"{name}.json").write_text(text)
    result = cli("replay", tmp_path)
    assert (result.status, result.out) == (0, f"same     {tmp_path / 'sorted.json'} (6 steps)\n")
    assert (result.err.count(".json"), "3.json is passed over" in result.err) == (1, True)


def test_a_recording_is_known_wherever_its_kind_stands():
    texts = [SORTED, TEXT[:900], '{"track": {"kind": "recording"}}', ""]
    assert list(map(reader.looks_like_one, texts)) == [True, True, False, False]


@pytest.mark.parametrize(
    ("text", "was_edited"),
    [(TEXT, False), (TEXT.replace('"ms": 7.0', '"ms": 8.0'), True), (SORTED, True)],
    ids=["as written", "edited", "sorted"],
)
def test_a_new_pattern_does_not_change_whether_a_file_was_edited(text, was_edited, tmp_path):
    (path := tmp_path / "run.json").write_text(text)
    cli("replay", path, "--ignore", "took")
    assert (reader.load(path).ignore, reader.load(path).was_edited) == (["took"], was_edited)
