"""Judges a walk over the controls by what the nodes noted. It shares no code with the stepping machine."""

from collections import Counter

from support.effect_graphs import read_notes


class Referee:
    def __init__(self, notes):
        self.notes = notes
        self.reruns = 0
        self.actions = []  # for the report of a failure
        self._breakpoints = {}  # (kind, path, node) -> the steps that had been let go before it was set
        self._seen = set()  # steps at which a control was given, in sight of them
        self._begun = set()
        self._judged = 0

    def saw(self, step_id):
        self._seen.add(step_id)

    def set_breakpoint(self, point, already_let_go=()):
        self._breakpoints.setdefault(point, set(already_let_go))

    def remove_breakpoint(self, point):
        self._breakpoints.pop(point, None)

    def finished(self):
        return Counter(what for event, what, _ in read_notes(self.notes) if event == "finished")

    def judge(self, steps):
        """`steps` maps ids to what the page was told of them: `path`, `ran`, `next`, `owner` and `source`."""
        notes = read_notes(self.notes)
        twice = {what: times for what, times in self.finished().items() if times > 1 + self.reruns}
        assert not twice, f"ran again unasked: {twice}, after {self.actions}"
        tasks = Counter((what, at) for event, what, at in notes if event == "finished")
        assert max(tasks.values(), default=1) == 1, f"one task ran twice: {tasks}, after {self.actions}"
        for _, _, at in notes[self._judged :]:
            if "next" not in steps.get(at, ()):  # the page has yet to hear of it
                break
            self._judged += 1
            while at and at not in self._begun:
                self._begun.add(at)
                passed = self._passed_at(steps[at])
                assert not passed, f"ran past {passed}, after {self.actions}"
                at = steps[at]["owner"]

    def _passed_at(self, step):
        if step["id"] in self._seen or step["source"] == "fork":  # a rerun was asked for in sight of its step
            return []
        return [
            (kind, path, node)
            for (kind, path, node), let_go in self._breakpoints.items()
            if tuple(step["path"]) == path
            and node in step["next" if kind == "before" else "ran"]
            and step["id"] not in let_go
        ]
