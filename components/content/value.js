// A value of the run, each part in its own form: messages, files, and data.

import { bytes } from "../amounts.js";
import { badge, counted, fold, h, isObject, json, link, view } from "../dom.js";
import { branch, dataView, tree } from "./data.js";
import { diff } from "./diff.js";
import { callsAnswered, messageCard } from "./message.js";
import { dataOf, entriesOf, Files, numbersIn, Piece, textOfFile } from "./stored.js";
import { needWhole, showWhole } from "./whole.js";

/** @import { Controller } from "../controller.js" */

const NEWEST_MESSAGES = 4;

/**
 * @param {Controller} app
 * @param {any} value an outline
 * @returns {unknown}
 */
export function valueView(app, value) {
  const { run } = app;
  const numbers = numbersIn(value);
  const isMessage = (/** @type {any} */ one) => one instanceof Piece && "role" in run.items[one.number];
  if (isMessage(value)) return messageCard(app, value.number);
  if (value instanceof Files) return filesView(app, value);
  if (Array.isArray(value) && value.length && value.every(isMessage)) return messagesView(app, numbers);
  const isFlat =
    value instanceof Piece || (Array.isArray(value) && value.every((one) => one instanceof Piece));
  if (isFlat && !numbers.some((number) => "role" in run.items[number])) return piecesView(app, value);
  return tree(entriesOf(value), (inner) => partOf(app, inner), false);
}

/**
 * @param {Controller} app
 * @param {any} value
 * @returns {import("./data.js").Branch}
 */
function partOf(app, value) {
  const { run } = app;
  const numbers = numbersIn(value);
  const sought = app.focus.soughtIn(numbers);
  const isData = (/** @type {number} */ number) => "value" in run.items[number] && !run.items[number].folded;
  const isFlat = entriesOf(value).every(([, one]) => one instanceof Piece) && !(value instanceof Files);
  if (isFlat && numbers.every(isData)) return branch(dataOf(value, run.item), sought);
  const noun = value instanceof Files ? "file" : isObject(value) ? "key" : "item";
  const summary = value instanceof Piece ? "" : counted(entriesOf(value).length, noun);
  return { summary, build: () => valueView(app, value), isSought: Boolean(sought) };
}

/**
 * @param {Controller} app
 * @param {Piece | Piece[]} value
 */
function piecesView(app, value) {
  const numbers = numbersIn(value);
  return view("div.value", () => {
    const { run } = app;
    const [data, sought] = [dataOf(value, run.shown), app.focus.soughtIn(numbers)];
    const isCut = value instanceof Piece && run.shown(value.number).folded;
    return [
      h("div", { "data-sought": Boolean(sought) }, isCut ? h("pre", data) : dataView(data, sought)),
      showAll(app, numbers),
    ];
  });
}

/**
 * The link that fetches the rest, if any of these items is shown only in part.
 * @param {Controller} app
 * @param {number[]} numbers
 */
function showAll(app, numbers) {
  const folded = numbers.filter((number) => app.run.items[number].folded && app.run.shown(number).folded);
  const total = folded.reduce((sum, number) => sum + app.run.items[number].folded, 0);
  return total > 0 && link(`Show all (${bytes(total)})`, () => showWhole(app, folded));
}

/**
 * @param {Controller} app
 * @param {number[]} numbers
 */
function messagesView(app, numbers) {
  const calls = callsAnswered(app.run, numbers);
  const first = Math.max(numbers.length - NEWEST_MESSAGES, 0);
  const cards = (start = 0, end = numbers.length) =>
    numbers
      .slice(start, end)
      .map((number, index) => messageCard(app, number, { call: calls[start + index] }));
  const isSought = Boolean(app.focus.soughtIn(numbers.slice(0, first)));
  return [
    first > 0 && fold(counted(first, "earlier message"), () => cards(0, first), isSought),
    cards(first),
  ];
}

/**
 * @param {Controller} app
 * @param {Files} files
 * @param {Files} [before]
 */
function filesView(app, files, before = files) {
  const rows = [...new Set([...files.keys(), ...before.keys()])].sort().map((path) => {
    const [old, now] = [before.get(path)?.number, files.get(path)?.number];
    const number = now ?? old ?? 0;
    const { folded, value } = app.run.items[number];
    const isGone = now === undefined;
    const change = isGone ? "removed" : old === undefined ? "new" : old === now ? "" : "changed";
    const compared = change === "changed" ? [old ?? 0, number] : [number];
    const sought = app.focus.soughtIn([number]);
    const content = () => {
      needWhole(app, compared);
      const items = compared.map(app.run.item);
      if (items.some((item) => item.folded)) return h("p.muted", "Loading…");
      const texts = items.map((item) => textOfFile(item.value));
      const details = entriesOf(items.at(-1).value).filter(([key]) => key !== "content");
      return [
        texts.length > 1 && !sought
          ? diff(`${texts[0]}\n`, `${texts[1]}\n`)
          : h("pre", { "data-sought": Boolean(sought) }, texts.at(-1)),
        details.map(([key, one]) => h("span.id", `${key}: ${json(one, 0)}  `)),
      ];
    };
    const length = folded ?? textOfFile(value).length;
    const summary = [
      h("code", path),
      h("span.muted", value === null ? "null" : bytes(length)),
      change && badge(change, change),
    ];
    return fold(summary, content, Boolean(sought) || (change === "changed" && !folded));
  });
  return h("div.files", { role: "group", "aria-label": "Files" }, rows);
}

/**
 * What became of a value. Both are outlines.
 * @param {Controller} app
 * @param {any} before
 * @param {any} after
 */
export function changeView(app, before, after) {
  const numbers = numbersIn([before, after]);
  const hadNone =
    !numbersIn(before).length || (before instanceof Piece && isEmpty(app.run.value(before.number)));
  if (after instanceof Files && (before instanceof Files || hadNone))
    return filesView(app, after, hadNone ? new Files() : before);
  return view("div.value", () => {
    const { run } = app;
    const hasMessages = numbers.some((number) => "role" in run.items[number]);
    const areDocuments = numbersIn(after).some((number) => run.item(number).value?.page_content);
    if (hasMessages && !app.focus.soughtIn(numbers)) return messagesChange(app, before, after);
    if (hasMessages || areDocuments || app.focus.soughtIn(numbersIn(after))) return valueView(app, after);
    // The starts of two long values say nothing of where they differ.
    const rest = showAll(app, numbers);
    const now = dataOf(after, run.shown);
    return rest
      ? [typeof now === "string" ? h("pre", now) : dataView(now), rest]
      : diff(dataOf(before, run.shown), now);
  });
}

/**
 * Only the messages that one of the two lacks, where each holds a list of them.
 * @param {Controller} app
 * @param {any} before
 * @param {any} after
 */
function messagesChange(app, before, after) {
  const { items } = app.run;
  if (![before, after].every((list) => Array.isArray(list) && list.every((one) => items[one.number]?.role)))
    return valueView(app, after);
  const [old, now] = [numbersIn(before), numbersIn(after)];
  /** @type {(numbers: number[], others: Set<number>, change: string) => HTMLElement[]} */
  const lacking = (numbers, others, change) =>
    numbers
      .filter((number) => !others.has(number))
      .map((number) => messageCard(app, number, { notes: [badge(change, change)] }));
  const [removed, added] = [lacking(old, new Set(now), "removed"), lacking(now, new Set(old), "new")];
  return [removed, added, h("p.muted", `${counted(now.length - added.length, "message")} as before`)];
}

/** @param {any} value */
const isEmpty = (value) => value === null || (isObject(value) && !Object.keys(value).length);
