// The conversation at the shown step, with what the step added, changed and removed.

import { diff } from "../content/diff.js";
import { callsAnswered, drawCard, messageCard, textOfMessage } from "../content/message.js";
import { needWhole } from "../content/whole.js";
import { badge, counted, empty, fill, fold, h, link, set } from "../dom.js";
import { editMessage } from "../fork_dialog.js";
import { observed, reusing, seen, watch } from "../views.js";
import { stateRows } from "./state.js";

/** @import { CardOptions } from "../content/message.js" */
/** @import { Controller } from "../controller.js" */
/** @import { Run } from "../run.js" */
/** @typedef {{number: number, change: string, index?: number, old?: number}} Change */
/** @typedef {Change & CardOptions & {editable: boolean}} Card */

const WINDOW = 60;
const WAITS =
  "Nothing has run yet. Taking this input runs code of yours, such as a router, a reducer or a " +
  "validator, so it waits for Step or Continue.";

/**
 * A removed message stays where it was, with no index.
 * @param {Run} run
 * @param {number[]} before
 * @param {number[]} now
 */
function changes({ items }, before, now) {
  // A message may be stored without an id, and be given one later.
  const [idsBefore, idsNow] = [before, now].map((list) => new Set(list.map((number) => items[number].id)));
  /** @param {number} number */
  const identity = (number) => {
    const { id, says } = items[number];
    return id && idsBefore.has(id) && idsNow.has(id) ? id : idsBefore.has(null) || !id ? says : id;
  };
  const earlier = new Map(before.map((number) => [identity(number), number]));
  const present = new Set(now.map(identity));
  /** @type {Change[]} */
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
    const same = old === number || (old !== undefined && !items[old].id);
    const change = old === undefined || passed > before.length ? "new" : same ? "" : "changed";
    rows.push({ number, index, change, old });
  });
  removed();
  return rows;
}

/**
 * It is made anew for each run.
 * @param {Controller} app
 */
export function messagesPane(app) {
  const element = h("div.pane.messages", { onpointerover: tieCallsToResults });
  const asked = observed({ limit: WINDOW });
  const cards = reusing(
    () => h("article"),
    (card, /** @type {Card} */ data) => draw(app, card, data),
  );
  let [atTheEndOf, isAList] = ["", false];

  // A question or an error under the list takes room from it, and must not hide the newest message.
  const toTheEnd = () => isAList && !app.focus.match && (element.scrollTop = element.scrollHeight);
  new ResizeObserver(toTheEnd).observe(element);

  /** @param {PointerEvent} event */
  function tieCallsToResults(event) {
    const idOf = (/** @type {any} */ part) => part?.dataset.call ?? part?.dataset.answers;
    const id = idOf(/** @type {Element} */ (event.target).closest("[data-call], [data-answers]"));
    for (const other of element.querySelectorAll("[data-call], [data-answers]"))
      other.classList.toggle("tied", Boolean(id) && id === idOf(other));
  }

  function content() {
    const { run, step } = app;
    isAList = false;
    if (!step && app.startsHere)
      return h("div", h("p.muted", WAITS), h("section", h("pre", app.state.waiting_input?.text)));
    const held = !step && run.spans.all.at(-1)?.note; // a call may hang before its first step
    if (held) return h("div", h("p.warn", `The call ${held}.`));
    if (!step) return empty("Nothing has run yet. Give the graph an input below, or in the sidebar.");
    if (!step.values) return empty("Loading this step…");
    const parent = run.parent(step);
    const now = run.messages(step);
    const key = step.conversation ?? parent?.conversation;
    const before = parent?.values ? run.messages(parent, key) : parent ? now : [];
    if (!now.length && !before.length)
      return h("div", h("p.muted", "This state holds no messages."), stateRows(app));
    isAList = true;
    const [rows, calls] = [changes(run, before, now), callsAnswered(run, now)];
    const findings = run.findings(step).filter((finding) => finding.where !== "model_input");
    const sought = seen(() => rows.findIndex(({ number }) => number === app.focus.match?.item));
    const hidden = Math.max(Math.min(rows.length - asked.limit, sought < 0 ? Infinity : sought), 0);
    const widen = () => ((asked.limit += WINDOW * 4), app.host.redraw());
    const editable = !step.exchanged?.length;
    const shown = rows.slice(hidden).map((row) => {
      const { id } = run.items[row.number];
      const own = findings.filter((one) =>
        one.message_id ? one.message_id === id : one.message_index === row.index,
      );
      return { ...row, call: calls[row.index ?? -1], findings: own, editable };
    });
    return [
      hidden > 0 && h("div.more", link(`Show earlier (${counted(hidden, "message")})`, widen)),
      cards(shown),
    ];
  }

  return watch(element, () => {
    fill(element, content());
    if (atTheEndOf !== app.step?.id) queueMicrotask(toTheEnd);
    atTheEndOf = isAList ? (app.step?.id ?? "") : "";
  });
}

/**
 * @param {Controller} app
 * @param {HTMLElement} card
 * @param {Card} data
 */
function draw(app, card, { number, index, change, old = 0, editable, ...options }) {
  const isThere = change !== "removed";
  const edit = editable && isThere && app.drivable && link("Edit", () => editMessage(app, number, index));
  const below = change === "changed" && fold("Before this step", () => earlierVersion(app, old, number));
  drawCard(card, app, number, {
    ...options,
    notes: [change && badge(change, change)],
    actions: [edit],
    below,
  });
  set(card, { "data-role": isThere && app.run.items[number].role, "data-change": change || null });
}

/**
 * @param {Controller} app
 * @param {number} old
 * @param {number} number
 */
function earlierVersion(app, old, number) {
  needWhole(app, [old, number]);
  const [before, after] = [old, number].map(app.run.item);
  if (before.folded || after.folded) return messageCard(app, old);
  // If they say the same, their metadata has changed.
  const sayTheSame = before.says === after.says;
  return sayTheSame
    ? diff(before.raw, after.raw)
    : diff(`${textOfMessage(before)}\n`, `${textOfMessage(after)}\n`);
}
