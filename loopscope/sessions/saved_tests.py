"""Save as a test: the recording of the branch that is shown, and what the user must know about it."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from loopscope.drivers.interpreters import own_interpreter
from loopscope.history.branches import tried_on
from loopscope.model.errors import LoopscopeError
from loopscope.model.steps import Step
from loopscope.privacy.marks import STAND_IN
from loopscope.recordings.expectations import broken, expecting, why_broken
from loopscope.recordings.recording import Recording, record
from loopscope.recordings.replay import NO_TARGET, warnings_of
from loopscope.recordings.saving_a_test import RegressionTest, suggested_name
from loopscope.recordings.writer import writes_stand_ins
from loopscope.sessions.protocol import SavedTest
from loopscope.sessions.recorded import RecordedSession
from loopscope.sessions.session import Session
from loopscope.sources.origin import origin_of
from loopscope.stores.lookup import run_in
from loopscope.values.plain import shorten

# The dialog asks again for each letter of the name, and a long run takes a while to trace.
_last: "WeakKeyDictionary[Session, tuple[object, Recording]]" = WeakKeyDictionary()
_has_secrets: "WeakKeyDictionary[Recording, bool]" = WeakKeyDictionary()


def tip_of(session: Session, at: str) -> Step:
    return session.history.root_of(session.history.step(at))


def recording_of(session: Session, at: str) -> Recording:
    """Of the branch that ends at a step. An opened recording gives its own file's."""
    if isinstance(session, RecordedSession):
        return session.recording
    if session.is_moving:
        raise LoopscopeError("The run is still going. Wait for it, or pause it.")
    history, info = session.history, session.info
    stored = run_in(history.database, info.thread_id) or info  # it has the name that the user gave
    info = stored if history.database.read_only else replace(info, name=stored.name)
    key = at, len(history.order), len(history.journal.records), id(session.info), info.name
    if session not in _last or _last[session][0] != key:
        _last[session] = key, record(history, tip_of(session, at), info)
    return _last[session][1]


def regression_test(session: Session, at: str, name: str | None, expect: str = "") -> RegressionTest:
    recording = expecting(recording_of(session, at), filter(str.strip, expect.splitlines()))
    return RegressionTest(recording, suggested_name(recording) if name is None else name.strip())


def plan_test(session: Session, at: str, name: str | None, expect: str = "") -> SavedTest:
    test = regression_test(session, at, name, expect)
    recording, warnings = test.recording, _warnings(session, at, recording_of(session, at))
    warnings += map(why_broken, broken(session.history, tip_of(session, at), recording.expect))
    files = str(recording.folder), list(test.paths), test.source, test.command(_python_of(session))
    return SavedTest(test.name, *files, recording.expect, test.existing(), warnings)


def save_test(session: Session, at: str, name: str, expect: str, replacing: list[str]) -> None:
    regression_test(session, at, name, expect).save(replacing)


def _python_of(session: Session) -> str:
    """The interpreter that ran the graph. Another shell might lead to another."""
    if attached := origin_of(session.info):
        return attached.interpreter
    interpreter = session.target and session.target.graph.driver.interpreter
    return interpreter.path if interpreter and interpreter != own_interpreter() else ""


def _warnings(session: Session, at: str, recording: Recording) -> list[str]:
    said, last = warnings_of(recording), recording.steps[-1]
    if not (recording.target or recording.design):
        said.append(f"{NO_TARGET} Put your graph into the test, where it says so.")
    if tried := tried_on(session.history, tip_of(session, at)):
        nodes = ", ".join(dict.fromkeys(one.node for one in tried))
        said.append(
            f"On this branch, {nodes} got its reply from Try it. The test pairs that reply with the code's "
            "own prompt. To test the tried prompt, put it into the code and save a run of that."
        )
    if last.error:
        error = shorten(f"{last.error.kind}: {last.error.message}", 200)
        said.append(f"This branch ends in an error, so the test expects that error: {error}")
    elif last.next or last.state is None:
        nodes = ", ".join(dict.fromkeys(last.next or last.ran))
        said.append(f"This branch has not finished, so the test stops where it does, at {nodes}.")
    if recording.withheld:
        said.append(
            f"Not in the recording: {', '.join(recording.withheld)}. "
            "Keys and live objects are never stored, so the test runs without them."
        )
    if recording not in _has_secrets:
        _has_secrets[recording] = writes_stand_ins(recording)
    if _has_secrets[recording]:
        said.append(f"The file has {STAND_IN} in place of each secret. A node that needs one gets that text.")
    if changed := session.target.changed_files() if session.target else []:
        said.append(f"{', '.join(changed)} changed after this run was loaded, so the test may fail at once.")
    return said
