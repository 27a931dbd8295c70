// @ts-nocheck
// Every key of the state at the shown step: its value, what changed, and who last wrote it.

import { badge, button, counted, empty, fold, h, json, nodeList, nodeName, refill, set } from "./dom.js";
import { editKey, setKey } from "./fork_dialog.js";
import { messageCard, size } from "./message.js";
import { numbersIn, valueOf, wholeValue } from "./values.js";
import { watchForm } from "./watches.js";

const MOST_LINES = 400;

export function statePane(app) {
  const [form, rows] = [watchForm(app), h("div")];
  const element = h("div.pane", form, rows);
  const update = () => {
    const { step } = app;
    const key = [
      step?.id,
      Boolean(step?.values),
      step?.remaining,
      step?.done,
      app.drivable,
      Boolean(app.state.loading),
    ];
    set(form, { hidden: !app.live });
    refill(rows, key, () =>
      step?.values ? [stateRows(app), tasks(step), rawJson(app, step)] : empty("No state yet."),
    );
  };
  return { element, update };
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
  const { run } = app;
  const numbers = numbersIn(stored);
  if (stored.messages) {
    const count = counted(numbers.length, "message");
    if (key === step.conversation) return h("p.muted", `${count}: see Messages`);
    return fold(count, () => numbers.map((number) => messageCard(app, number, { role: false })));
  }
  const text = (value) => (typeof value === "string" && value.includes("\n") ? value : json(value));
  const view = h(
    "pre",
    old && !old.messages
      ? lineDiff(text(valueOf(run, old)), text(valueOf(run, stored)))
      : text(valueOf(run, stored)),
  );
  const folded = numbers.reduce((sum, number) => sum + (run.items[number].folded ?? 0), 0);
  // Taken at once: after the click is handled, its target is the element that holds the whole debugger.
  const unfold = async ({ target }) => {
    view.replaceChildren(text(await wholeValue(app, stored)));
    target.remove();
  };
  return [view, folded > 0 && button(`Show all (${size(folded)})`, unfold, { class: "link" })];
}

/** Everything between the common start and the common end counts as replaced. */
function lineDiff(before, after) {
  const [a, b] = [before.split("\n"), after.split("\n")];
  const same = (one, other) => one !== undefined && one.replace(/,$/, "") === other?.replace(/,$/, "");
  let [head, tail] = [0, 0];
  while (same(a[head], b[head])) head++;
  while (tail < Math.min(a.length, b.length) - head && same(a.at(-1 - tail), b.at(-1 - tail))) tail++;
  const lines = (tag, sign, list) =>
    list.length > 0 && h(tag, list.map((line) => `${sign} ${line}\n`).join(""));
  const skipped = Math.max(head - MOST_LINES, 0);
  return [
    skipped > 0 && h("span.muted", `  … ${counted(skipped, "unchanged line")}\n`),
    lines("span", " ", b.slice(skipped, head)),
    lines("del", "−", a.slice(head, a.length - tail)),
    lines("ins", "+", b.slice(head, b.length - tail)),
    lines("span", " ", b.slice(b.length - tail)),
  ];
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
    const view = h("pre.raw", "Loading…");
    const entries = Object.entries(step.values).map(async ([key, stored]) => [
      key,
      await wholeValue(app, stored),
    ]);
    Promise.all(entries).then((pairs) => view.replaceChildren(json(Object.fromEntries(pairs))));
    return [h("p.muted", "checkpoint ", h("code", step.id)), view];
  });
}
