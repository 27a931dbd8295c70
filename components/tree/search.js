// Finds a text in a run. Each message and value is searched once, and is found where it first came in.

import { extrasOf, textOfMessage } from "../content/message.js";
import { entriesOf, numbersIn, outline } from "../content/stored.js";
import { json } from "../dom.js";
import { unpack } from "../run.js";
import { seen } from "../views.js";

/** @import { Ranges, Stored } from "../protocol.js" */
/** @import { Run } from "../run.js" */
/** @import { Span } from "./spans.js" */
/** @typedef {{span?: number, step?: string, pane?: string, part: string}} Place */
/** @typedef {Place & {key: string, item: number | null, count: number, excerpt: [string, string, string]}} Found */

const [BEFORE, AFTER] = [40, 120]; // characters of an excerpt
const CALLS = ["tool", "model", "retriever", "store", "http", "embedding"];

/** @type {WeakMap<object, {text: string, lower: string}>} by item */
const texts = new WeakMap();

/**
 * @param {any} value
 * @returns {string} its keys and its texts, without JSON's escapes
 */
function textOfData(value) {
  if (typeof value !== "object" || value === null) return typeof value === "string" ? value : json(value);
  const named = Array.isArray(value) ? () => "" : (/** @type {string} */ key) => `${key}: `;
  return entriesOf(value)
    .map(([key, inner]) => named(key) + textOfData(inner))
    .join("\n");
}

/** @param {any} item */
function wordsOf(item) {
  if ("role" in item) return `${textOfMessage(item)}\n${textOfData(extrasOf(item))}`;
  if (!("fields" in item)) return textOfData(item.value);
  return item.form === "files" ? item.fields.map((/** @type {any} */ file) => file.label).join("\n") : "";
}

/** @param {any} item */
function textOf(item) {
  if (!texts.has(item)) {
    const text = wordsOf(item);
    texts.set(item, { text, lower: text.toLowerCase() });
  }
  return /** @type {{text: string, lower: string}} */ (texts.get(item));
}

/**
 * @param {{text: string, lower: string}} where
 * @param {string} sought
 */
function matchesIn({ text, lower }, sought) {
  const first = lower.indexOf(sought);
  if (first < 0) return null;
  let count = 0;
  for (let at = first; at >= 0; at = lower.indexOf(sought, at + sought.length)) count++;
  const shown = text.length === lower.length ? text : lower; // a few letters are longer in lower case
  const end = first + sought.length;
  const before = shown.slice(Math.max(first - BEFORE, 0), first);
  /** @type {Found["excerpt"]} */
  const excerpt = [
    `${first > BEFORE ? "…" : ""}${before}`,
    shown.slice(first, end),
    shown.slice(end, end + AFTER),
  ];
  return { count, excerpt };
}

/**
 * Every place that holds items, those where a text comes into a run first.
 * @param {Run} run
 * @returns {Generator<[Stored | null | undefined, Place]>}
 */
function* places(run) {
  const spans = run.spans.all;
  const isACall = (/** @type {Span} */ span) => CALLS.includes(span.kind);
  for (const { id, input } of run.spans.inside(null)) {
    // A turn also has all that its thread loaded, which came in earlier.
    const fields = run.items[input?.fields ?? -1]?.fields;
    yield [
      fields?.find((/** @type {any} */ one) => one.label === "input") ?? input,
      { span: id, part: "input" },
    ];
  }
  for (const { id, output } of spans.filter(isACall)) yield [output, { span: id, part: "output" }];
  for (const span of spans.filter(isACall))
    for (const part of /** @type {const} */ (["input", "received", "question"]))
      yield [span[part], { span: span.id, part }];
  for (const span of spans.filter((one) => !isACall(one) && one.kind !== "turn").reverse())
    yield [span.output, { span: span.id, part: "output" }];
  for (const step of run.steps.values()) {
    const at = { step: step.id };
    yield [{ messages: step.exchanged ?? [] }, { ...at, pane: "Messages", part: "messages" }];
    for (const [key, stored] of Object.entries(step.values ?? {}))
      yield [stored, { ...at, pane: key === step.conversation ? "Messages" : "State", part: key }];
    const printed = run.ledTo(step) ?? step;
    yield [{ list: step.output ?? [] }, { step: printed.id, pane: "Output", part: "output" }];
    const asked = (step.questions ?? []).flatMap((/** @type {any} */ one) => [one.value, one.answer]);
    for (const item of asked.filter(Number.isInteger))
      yield [{ item }, { ...at, pane: "Messages", part: "question" }];
    for (const item of [step.failure, step.locals].filter(Number.isInteger))
      yield [{ item }, { ...at, pane: "Messages", part: "failure" }];
  }
  for (const span of spans)
    for (const part of /** @type {const} */ (["input", "output"]))
      yield [span[part], { span: span.id, part }];
}

/**
 * Takes from the waiting items those that a value holds.
 * @param {Run} run
 * @param {Stored} stored
 * @param {Set<number>} waiting
 * @param {Set<number>} passed the values with fields that have been gone through
 * @returns {number[]}
 */
function claimed(run, stored, waiting, passed) {
  const { item, message, fields } = stored;
  const own = item ?? message ?? fields;
  /** @type {Ranges} */
  const ranges = stored.list ?? stored.messages ?? [];
  const length = ranges.reduce((sum, [from, to]) => sum + to - from, 0);
  const isIn = (/** @type {number} */ number) => ranges.some(([from, to]) => from <= number && number < to);
  const listed = length <= waiting.size * ranges.length ? unpack(ranges) : [...waiting].filter(isIn);
  const taken = [own ?? -1, ...listed].filter((number) => waiting.delete(number));
  if (fields === undefined || passed.has(fields)) return taken;
  passed.add(fields);
  return [
    ...taken,
    ...run.items[fields].fields.flatMap((/** @type {Stored} */ one) => claimed(run, one, waiting, passed)),
  ];
}

/**
 * @param {Run} run
 * @param {string} query
 * @returns {Found[]} in the order of the run
 */
function find(run, query) {
  const sought = query.toLowerCase();
  /** @type {Map<number, NonNullable<ReturnType<typeof matchesIn>>>} */
  const matches = new Map();
  for (let number = 0; number < run.items.length; number++) {
    const found = matchesIn(textOf(run.item(number)), sought);
    if (found) matches.set(number, found);
  }
  /** @type {Found[]} */
  const results = [];
  const [waiting, passed, said] = [new Set(matches.keys()), new Set(), new Map()];
  for (const [stored, place] of waiting.size ? places(run) : []) {
    for (const number of stored ? claimed(run, stored, waiting, passed) : []) {
      const { says, id, fields } = run.items[number];
      // A message gets its id as it is stored, and each change of a dict of files has the same paths again.
      const same = says ?? (fields && matches.get(number)?.excerpt.slice(1).join("").split("\n")[0]);
      const ids = said.get(same) ?? new Set();
      const isKnown = same && (id ? ids.has(id) || ids.delete(null) : ids.size > 0);
      if (id || !isKnown) said.set(same, ids.add(id ?? null));
      if (isKnown) continue;
      const item = fields ? pathIn(run, number, sought) : number;
      results.push(/** @type {Found} */ ({ ...place, ...matches.get(number), item, key: `item ${number}` }));
    }
    if (!waiting.size) break;
  }
  for (const { id, error } of run.spans.all) {
    const found = error && matchesIn({ text: error, lower: error.toLowerCase() }, sought);
    const isPassedOn = () =>
      run.spans.inside(run.spans.get(id) ?? null).some((inner) => inner.error === error);
    if (found && !isPassedOn())
      results.push({ span: id, part: "error", item: null, key: `span ${id}`, ...found });
  }
  const order = (/** @type {Found} */ { span, step }) => span ?? 1e9 + run.steps.get(step).version;
  return results.sort((one, other) => order(one) - order(other));
}

/**
 * @param {Run} run
 * @param {number} number of a dict of files
 * @param {string} sought
 * @returns {number | null} the first file whose path has the text
 */
const pathIn = (run, number, sought) =>
  numbersIn(
    [...outline(run, { fields: number })].find(([path]) => path.toLowerCase().includes(sought))?.[1],
  )[0] ?? null;

/** @type {WeakMap<Run, {asked: string, results: Found[]}>} */
const lastSearch = new WeakMap();

/**
 * The same list for as long as the run and the query are the same.
 * @param {Run} run
 * @param {string} query
 */
export function search(run, query) {
  return seen(() => {
    const asked = JSON.stringify([query, run.has, run.whole.size]);
    if (lastSearch.get(run)?.asked !== asked)
      lastSearch.set(run, { asked, results: query ? find(run, query) : [] });
    return lastSearch.get(run)?.results ?? [];
  });
}

/**
 * Only the start of each of these can be searched, until it has been fetched.
 * @param {Run} run
 */
export const foldedItems = ({ items, whole }) =>
  items.flatMap((item, number) => (item.folded && !whole.has(number) ? [number] : []));

/**
 * @param {Run} run
 * @param {number} number
 * @param {string} sought in lower case
 */
export const hasText = (run, number, sought) => textOf(run.item(number)).lower.includes(sought);
