// @ts-nocheck
// Every key of the state at the shown step: its value, what changed, and who last wrote it.

import { outline, numbersIn, wholeValue } from "../content/stored.js";
import { changeView, valueView } from "../content/value.js";
import { badge, button, counted, empty, fold, h, json, nodeList, nodeName, set, view } from "../dom.js";
import { editKey, setKey } from "../fork_dialog.js";
import { unseen, watch } from "../views.js";
import { watchForm } from "../watches.js";

export function statePane(app) {
  const form = watchForm(app);
  const rows = view("div", () => {
    const { step } = app;
    return step?.values ? [stateRows(app), tasks(step), rawJson(app, step)] : empty("No state yet.");
  });
  return h(
    "div.pane",
    watch(form, () => set(form, { hidden: !app.live })),
    rows,
  );
}

export function stateRows(app) {
  const { run, step } = app;
  const before = run.parent(step) ? (run.parent(step).values ?? step.values) : {};
  const rows = [...new Set([...Object.keys(step.values), ...Object.keys(before)])].map((key) => {
    const [old, now] = [before, step.values].map((values) =>
      Object.hasOwn(values, key) ? values[key] : undefined,
    );
    const change = !now ? "removed" : !old ? "new" : json(old) === json(now) ? "" : "changed";
    return h(
      "section.key",
      { "data-key": key },
      h(
        "div.heading",
        h("code.name", key),
        change && badge(change, change),
        h("span.muted", lastWriter(run, step, key)),
        app.drivable &&
          now &&
          button("Edit", () => editKey(app, key, now), { class: "link", "aria-label": `Edit ${key}` }),
      ),
      shownValue(app, step, key, now ?? old, change === "changed" && old),
    );
  });
  const add =
    app.drivable &&
    h(
      "section.key",
      button("Set another key", () => setKey(app), { class: "link" }),
    );
  return [rows.length ? rows : empty(step.problem ?? "The state is empty."), add];
}

function lastWriter(run, step, key) {
  for (const at of run.ancestors(step)) {
    if (!at.values) return "";
    if (Object.hasOwn(at.in_place ?? {}, key))
      return `changed in place by ${at.in_place[key]} at step ${at.number}, turn ${at.turn}`;
    const edited = at.source === "update" && json(at.values[key]) !== json(run.parent(at)?.values?.[key]);
    const writers = Object.hasOwn(at.wrote, key) && nodeList(at.wrote[key]).replace(/^start$/, "the input");
    if (edited || writers)
      return `${edited ? "edited" : `written by ${writers}`} at step ${at.number}, turn ${at.turn}`;
  }
  return "no stored write";
}

function shownValue(app, step, key, stored, old) {
  const value = outline(app.run, stored);
  if (stored.messages) {
    const count = counted(value.length, "message");
    if (key === step.conversation) return h("p.muted", `${count}: see Messages`);
    return fold(count, () => valueView(app, value), Boolean(app.focus.soughtIn(numbersIn(value))));
  }
  return old ? changeView(app, outline(app.run, old), value) : valueView(app, value);
}

function tasks(step) {
  const done = [...step.done];
  const rows = step.next.map((node, index) => {
    const finished =
      done.includes(node) &&
      step.next.filter((other) => other === node).length === done.filter((other) => other === node).length;
    return h(
      "li",
      h("code", nodeName(node)),
      step.sends[index] && h("span.muted", " ← Send ", h("code", step.sends[index])),
      finished && badge("finished"),
    );
  });
  return [
    h(
      "section.key",
      h("div.heading", h("span.name", "Next tasks")),
      rows.length ? h("ul", rows) : h("p.muted", step.unknown_next ? "Unknown." : "None."),
    ),
    Number.isInteger(step.remaining) &&
      h(
        "section.key",
        h(
          "div.heading",
          h("span.name", "Remaining steps"),
          h("code", step.remaining),
          h("span.muted", "before the recursion limit"),
        ),
      ),
  ];
}

function rawJson(app, step) {
  return fold("Raw JSON", () => {
    const text = h("pre.raw", "Loading…");
    const entries = Object.entries(step.values).map(async ([key, stored]) => [
      key,
      await unseen(() => wholeValue(app, stored)),
    ]);
    Promise.all(entries).then((pairs) => text.replaceChildren(json(Object.fromEntries(pairs))));
    return [h("p.muted", "checkpoint ", h("code", step.id)), text];
  });
}
