// Finds a text in a run.

import { extrasOf, textOfMessage } from "../content/message.js";
import { entriesOf } from "../content/stored.js";
import { json } from "../dom.js";
import { seen } from "../views.js";
import { spotsOf } from "./places.js";

/** @import { Run } from "../run.js" */
/** @import { Spot } from "./places.js" */
/** @typedef {{text: string, lower: string}} Text */
/** @typedef {Spot & {count: number, excerpt: [string, string, string]}} Found */

const [BEFORE, AFTER] = [40, 120]; // characters of an excerpt
/** @type {Found[]} */
const NOTHING = [];

/** @type {WeakMap<object, Text>} by item */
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
function textOf(item) {
  if (!texts.has(item)) {
    const text =
      "role" in item ? `${textOfMessage(item)}\n${textOfData(extrasOf(item))}` : textOfData(item.value);
    texts.set(item, { text, lower: text.toLowerCase() });
  }
  return /** @type {Text} */ (texts.get(item));
}

/**
 * @param {Text} where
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

/** @typedef {{size: string, spots: [Spot, Text][], query?: string, results: Found[]}} Index */
/** @type {WeakMap<Run, Index>} */
const indexes = new WeakMap();

/**
 * Each text of a run, with its place. It is made again when the run has grown.
 * @param {Run} run
 * @returns {Index}
 */
export function indexOf(run) {
  const size = JSON.stringify([run.has, run.whole.size]);
  const known = indexes.get(run);
  if (known?.size === size) return known;
  /** @type {[Spot, Text][]} */
  const spots = spotsOf(run).map((spot) => [
    spot,
    spot.text === undefined
      ? textOf(run.item(spot.item))
      : { text: spot.text, lower: spot.text.toLowerCase() },
  ]);
  indexes.set(run, { size, spots, results: [] });
  return indexOf(run);
}

/**
 * The same list for as long as the run and the query are the same.
 * @param {Run} run
 * @param {string} query
 * @returns {Found[]}
 */
export const search = (run, query) =>
  seen(() => {
    if (!query) return NOTHING;
    const [index, sought] = [indexOf(run), query.toLowerCase()];
    if (index.query !== query) {
      index.query = query;
      index.results = index.spots.flatMap(([spot, text]) => {
        const found = matchesIn(text, sought);
        return found ? [{ ...spot, ...found }] : [];
      });
    }
    return index.results;
  });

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
