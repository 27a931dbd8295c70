// @ts-nocheck
// The conversation at the shown step, with what the step added, changed and removed.

import { badge, button, counted, empty, fill, h, refill } from "./dom.js";
import { editMessage } from "./fork_dialog.js";
import { callsAnswered, messageCard } from "./message.js";
import { stateRows } from "./state.js";

const WINDOW = 60;

/** Rows of `{number, index, change}`. A removed message stays where it was, with no index. */
export function changes(run, before, now) {
  // A message may be stored without an id, and be given one later.
  const [idsBefore, idsNow] = [before, now].map(
    (list) => new Set(list.map((number) => run.items[number].id)),
  );
  const identity = (number) => {
    const { id, says } = run.items[number];
    return id && idsBefore.has(id) && idsNow.has(id) ? id : idsBefore.has(null) || !id ? says : id;
  };
  const earlier = new Map(before.map((number) => [identity(number), number]));
  const present = new Set(now.map(identity));
  const rows = [];
  let passed = 0;
  const removed = () => {
    for (; passed < before.length && !present.has(identity(before[passed])); passed++)
      rows.push({ number: before[passed], change: "removed" });
  };
  now.forEach((number, index) => {
    removed();
    const old = earlier.get(identity(number));
    if (old !== undefined) passed++;
    const same = old === number || (old !== undefined && !run.items[old].id);
    const change = old === undefined || passed > before.length ? "new" : same ? "" : "changed";
    rows.push({ number, index, change, old });
  });
  removed();
  return rows;
}

export function messagesPane(app) {
  const element = h("div.pane.messages");
  const more = h("div.more");
  const plain = h("div");
  let cards = new Map();
  let shown = { limit: WINDOW };

  // A question or an error under the list takes room from it, and must not hide the newest message.
  new ResizeObserver(() => plain.isConnected || (element.scrollTop = element.scrollHeight)).observe(element);

  element.addEventListener("pointerover", (event) => {
    const tied = event.target.closest("[data-call], [data-answers]");
    const id = tied?.dataset.call ?? tied?.dataset.answers;
    for (const other of element.querySelectorAll("[data-call], [data-answers]")) {
      other.classList.toggle("tied", Boolean(id) && id === (other.dataset.call ?? other.dataset.answers));
    }
  });

  function update(arriving) {
    const { run, step } = app;
    if (shown.run !== run) [cards, shown] = [new Map(), { run, limit: WINDOW }];
    if (!step && app.startsHere) {
      const { text } = app.state.waiting_input;
      const why =
        "Nothing has run yet. Taking this input runs code of yours, such as a router, a reducer or a " +
        "validator, so it waits for Step or Continue.";
      return fill(
        element,
        refill(plain, text, () => [h("p.muted", why), h("section", h("pre", text))]),
      );
    }
    if (!step?.values)
      return fill(
        element,
        empty(
          step
            ? "Loading this step…"
            : "Nothing has run yet. Give the graph an input below, or in the sidebar.",
        ),
      );
    const parent = run.parent(step);
    const now = run.messages(step);
    const before = parent?.values
      ? run.messages(parent, step.conversation ?? parent.conversation)
      : parent
        ? now
        : [];
    if (!now.length && !before.length) {
      return fill(
        element,
        refill(plain, [step.id, step.remaining, app.drivable], () => [
          h("p.muted", "This state holds no messages."),
          stateRows(app),
        ]),
      );
    }
    const rows = changes(run, before, now);
    const calls = callsAnswered(run, now);
    const findings = run.findings(step).filter((finding) => finding.where !== "model_input");
    const hidden = Math.max(rows.length - shown.limit, 0);
    const kept = new Map();
    for (const { number, index, change, old } of rows.slice(hidden)) {
      const { id } = run.items[number];
      const faults = findings.filter((one) =>
        one.message_id ? one.message_id === id : one.message_index === index,
      );
      const key = [
        number,
        index ?? `gone${kept.size}`,
        change,
        faults.length,
        app.drivable,
        run.markup.has(number),
      ].join();
      const build = () =>
        messageCard(app, number, {
          call: calls[index],
          findings: faults,
          role: change !== "removed",
          notes: [change && badge(change, change)],
          actions: [
            app.drivable &&
              change !== "removed" &&
              button("Edit", () => editMessage(app, number, index), { class: "link" }),
          ],
        });
      const card = cards.get(key) ?? build();
      if (!cards.has(key) && change) card.dataset.change = change;
      if (!cards.has(key) && change === "changed")
        card.querySelector(".content").append(earlierVersion(app, old));
      kept.set(key, card);
    }
    cards = kept;
    const widen = () => {
      shown.limit += WINDOW * 4;
      update();
    };
    refill(
      more,
      hidden,
      () => hidden > 0 && button(`Show earlier (${counted(hidden, "message")})`, widen, { class: "link" }),
    );
    fill(element, more, [...cards.values()]);
    if (shown.step !== step.id || arriving) element.scrollTop = element.scrollHeight;
    shown.step = step.id;
    return element;
  }

  return { element, update };
}

function earlierVersion(app, number) {
  return h("details", h("summary", "Before this step"), messageCard(app, number, { role: false }));
}
