// JSON data as what it is: a text, documents with their source, or a tree that folds.

import { counted, fill, fold, h, isObject, json, link } from "../dom.js";
import { entriesOf } from "./stored.js";

const SMALL = 600; // characters of JSON that are shown as they are
const PAGE = 100;
const FIRST_OPEN = 12; // the entries of a tree with no more than this start open
const DOCUMENT_KEYS = ["page_content", "metadata", "id", "type"];
const SOURCE_KEYS = ["source", "url", "file_path", "title"];

/**
 * @param {any} value
 * @param {string} sought a text in lower case. Each fold on the way to it starts open
 * @returns {unknown}
 */
export function dataView(value, sought = "") {
  if (typeof value === "string")
    return textView(value, sought) ?? h("pre", isProse(value) ? value : json(value));
  if (isADocument(value)) return documentView(value, sought);
  const isSmall = !holdsDocuments(value) && json(value, 0).length <= SMALL;
  return isSmall ? h("pre", json(value)) : tree(entriesOf(value), (inner) => branch(inner, sought), sought);
}

const isProse = (/** @type {string} */ text) => text.includes("\n") || text.length > SMALL;

/**
 * A long text that is JSON, as a tool's result often is, with the text itself in a fold under it.
 * @param {string} text
 * @param {string} sought
 * @returns {unknown} nothing for any other text
 */
export function textView(text, sought) {
  if (text.length <= SMALL || !/^\s*[[{]/.test(text)) return undefined;
  try {
    // A number stays as it is spelled, since parsing would round a long one.
    const exact = (/** @type {string} */ _, /** @type {any} */ value, /** @type {any} */ found) =>
      typeof value === "number" ? /** @type {any} */ (JSON).rawJSON(found.source) : value;
    const value = JSON.parse(text, /** @type {any} */ (exact));
    const isOnlyInTheText = Boolean(sought) && !holds(value, sought);
    return [dataView(value, sought), fold("As text", () => h("pre", text), isOnlyInTheText)];
  } catch {
    return undefined;
  }
}

/** @param {any} value */
const isADocument = (value) =>
  isObject(value) &&
  typeof value.page_content === "string" &&
  // With anything more, a card would leave that out.
  Object.keys(value).every((key) => DOCUMENT_KEYS.includes(key)) &&
  typeof (value.id ?? "") === "string" &&
  isObject(value.metadata ?? {});

/** @param {any} value */
const holdsDocuments = (value) =>
  entriesOf(value).some(([, one]) => [one].flat().slice(0, 1).some(isADocument));

/**
 * @param {{page_content: string, metadata?: Record<string, any>, id?: string}} document
 * @param {string} sought
 */
function documentView({ page_content: text, metadata, id }, sought) {
  const facts = isObject(metadata) ? /** @type {Record<string, any>} */ (metadata) : {};
  const key = SOURCE_KEYS.find((name) => typeof facts[name] === "string");
  const page = facts.page === undefined ? "" : `page ${json(facts.page, 0)}`;
  const hasMore = Object.keys(facts).some((name) => name !== key && name !== "page");
  return h(
    "article.document",
    h("div.heading", h("code.name", key ? facts[key] : "no source"), h("span.muted", page), h("span.id", id)),
    h("div.text.long", text),
    hasMore && fold("Metadata", () => dataView(facts, sought), holds(facts, sought)),
  );
}

/**
 * @param {any} value
 * @param {string} sought
 * @returns {boolean}
 */
export function holds(value, sought) {
  if (!sought) return false;
  const entries = entriesOf(value);
  if (!entries.length)
    return (typeof value === "string" ? value : json(value)).toLowerCase().includes(sought);
  const isNamed = !Array.isArray(value);
  return entries.some(([key, inner]) => (isNamed && holds(key, sought)) || holds(inner, sought));
}

/** @typedef {{inline?: unknown, summary?: string, build?: () => unknown, isSought: boolean}} Branch */

/**
 * How an entry of a tree is shown: on its line, or in a fold.
 * @param {any} value
 * @param {string} sought
 * @returns {Branch}
 */
export function branch(value, sought) {
  const [entries, isSought] = [entriesOf(value), holds(value, sought)];
  if (isADocument(value)) return { inline: documentView(value, sought), isSought };
  if (typeof value === "string" && isProse(value))
    return { summary: value.slice(0, 200), build: () => dataView(value, sought), isSought };
  const line = json(value, 0);
  if (!entries.length || line.length <= 60) return { inline: h("code", line), isSought };
  const count = counted(entries.length, Array.isArray(value) ? "item" : "key");
  const build = () => tree(entries, (inner) => branch(inner, sought), sought, false);
  return { summary: `${count}  ${line.slice(0, 200)}`, build, isSought };
}

/**
 * @param {[string, any][]} entries
 * @param {(value: any) => Branch} branchOf
 * @param {unknown} isSearched whether any of them may be what is sought
 * @param {boolean} isTop
 */
export function tree(entries, branchOf, isSearched, isTop = true) {
  const element = h("div.json");
  /** @param {[string, any]} entry */
  function row([key, value]) {
    const { inline, summary, build, isSought } = branchOf(value);
    const label = h("code.label", key);
    if (!build) return h("div.entry", label, h("div", inline));
    const isOpen = isSought || (isTop && entries.length <= FIRST_OPEN);
    return fold([label, h("span.muted", summary)], build, isOpen);
  }
  const lastSought = isSearched ? entries.findLastIndex(([, value]) => branchOf(value).isSought) : 0;
  /** @param {number} start @param {number} end */
  function add(start, end) {
    const left = entries.length - end;
    const more = link(
      `Show more (${left.toLocaleString("en")} left)`,
      () => (more.remove(), add(end, end + PAGE * 5)),
    );
    fill(element, [...element.children], entries.slice(start, end).map(row), left > 0 && more);
  }
  add(0, Math.max(PAGE, lastSought + 1));
  return element;
}
