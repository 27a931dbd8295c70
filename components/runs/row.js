// One run in the list.

import { counted, fill, h, set } from "../dom.js";
import { bytes, dollars, duration, moment, tokens } from "../amounts.js";

/** @import { Order, RunRow } from "./protocol.js" */
/** @typedef {{row: RunRow, isSelected: boolean, isOpen: boolean, place: string}} Shown */

/** The columns that the list can be sorted by. @type {[Order, string, (amount: number) => string][]} */
export const AMOUNTS = [
  ["tokens", "Tokens", tokens],
  ["cost", "Cost", dollars],
  ["seconds", "Took", duration],
  ["size", "Size", bytes],
  ["active", "Last active", moment],
];
const MARKS = { ok: "✓", error: "✕", cut_off: "⊘", waiting: "❚❚", running: "▶", unknown: "?" };

/**
 * Its controls stay the same elements, so that a run that changes keeps the focus and loses no click.
 * @param {{open: (row: RunRow, atFailure: boolean) => void, select: (row: RunRow, on: boolean, asRange: boolean) => void}} on
 */
export function runRow(on) {
  /** @type {RunRow} */
  let row;
  let drawn = "";
  /** @param {MouseEvent} event */
  const tick = (event) => on.select(row, box.checked, event.shiftKey);
  /** @param {MouseEvent} event */
  function onclick(event) {
    const target = /** @type {Element} */ (event.target);
    const isCopying = !target.closest("button") && Boolean(String(getSelection()));
    if (!target.closest(".tick") && !isCopying) on.open(row, failure.contains(target));
  }
  const box = h("input", { type: "checkbox", onclick: tick });
  const [title, failure] = [h("button.title", { type: "button" }), h("button.fault", { type: "button" })];
  /** @param {string} name */
  const cell = (name) => h(`div.${name}`, { role: "cell" });
  const [state, said, thread] = ["state", "said", "thread"].map(cell);
  const amounts = AMOUNTS.map(([name]) => cell(`amount.${name}`));
  const ticked = h("div.tick", { role: "cell" }, h("label", box));
  const element = h("div.run", { role: "row", onclick }, ticked, state, said, thread, amounts);

  /** @param {Shown} shown */
  function update(shown) {
    set(box, { checked: shown.isSelected });
    if (drawn === (drawn = JSON.stringify(shown))) return;
    row = shown.row;
    set(element, { "data-run": row.id, "aria-current": shown.isOpen && "true" });
    set(box, { "aria-label": `Select ${row.input}` });
    set(state, { "data-state": row.status ?? "unknown" });
    fill(state, h("span.mark", { "aria-hidden": "true" }, MARKS[row.status ?? "unknown"]), row.state);
    set(title, { title: row.input });
    fill(title, row.is_named && h("b", row.name, " · "), textOf(row, "input", row.input || "(no input)"));
    set(failure, { title: `Open it where that happened. ${row.failure?.detail}` });
    fill(failure, h("b", row.failure?.title), " ", textOf(row, "failure", row.failure?.detail ?? ""));
    fill(said, title, answerOf(row), row.failure && failure, remarks(row));
    const facts = [shown.place, (row.turns ?? 0) > 1 && counted(row.turns, "turn"), row.graph];
    const about = [shown.isOpen && "open now", ...facts].filter(Boolean).join(" · ");
    set(thread, { title: `${row.thread}\n${about}\nRun ${row.id}` });
    fill(thread, h("code", row.thread), h("span.muted", about));
    AMOUNTS.forEach(([name, , format], index) => fill(amounts[index], amountOf(name, row[name], format)));
  }

  return { element, update };
}

/** With the match marked, if the search found it here. @param {RunRow} row @param {RunRow["found_in"]} part @param {string} text */
function textOf({ excerpt, found_in: foundIn }, part, text) {
  return excerpt && foundIn === part ? [excerpt.before, h("mark", excerpt.match), excerpt.after] : text;
}

/** @param {RunRow} row */
const answerOf = (row) =>
  row.answer && h("p.answer", { title: row.answer }, textOf(row, "answer", row.answer));

/** @param {RunRow} row */
const remarks = (row) => [
  row.findings &&
    h("p.warn", { title: row.findings.detail }, h("b", row.findings.title), " ", row.findings.detail),
  row.found_in === "other" &&
    h("p.excerpt", textOf(row, "other", "The match is in a secret, which is hidden.")),
  row.note && h("p.muted", { title: row.note }, row.note),
];

/** @param {Order} name @param {number | null} amount @param {(amount: number) => string} format */
function amountOf(name, amount, format) {
  if (amount === null)
    return h("span.muted", { role: "img", "aria-label": "unknown", title: "Unknown" }, "?");
  const exact =
    name === "active"
      ? new Date(amount * 1000).toLocaleString()
      : amount.toLocaleString("en", { maximumFractionDigits: 6 });
  return h("span", { title: exact }, format(amount));
}
