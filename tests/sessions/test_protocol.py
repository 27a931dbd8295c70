from support import typedefs


def test_the_browsers_types_are_those_of_the_python_records():
    assert typedefs.FILE.read_text(encoding="utf-8") == typedefs.source(), "run `make types`"
