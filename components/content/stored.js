// Puts a value together from the items that the server sent.

import { isObject } from "../dom.js";
import { unpack } from "../run.js";
import { fetchWhole } from "./whole.js";

/** @import { Controller } from "../controller.js" */
/** @import { Stored } from "../protocol.js" */
/** @import { Run } from "../run.js" */

/** An item inside a value: a message, or a piece that may be folded. */
export class Piece {
  /** @param {number} number */
  constructor(number) {
    this.number = number;
  }
}

/** @extends {Map<string, Piece>} by path */
export class Files extends Map {}

/**
 * The lists and dicts of a value, with a Piece in the place of each item.
 * @param {Run} run
 * @param {Stored} stored
 * @returns {any}
 */
export function outline(run, { item, message, list, messages, fields }) {
  const one = item ?? message;
  if (one !== undefined) return new Piece(one);
  if (fields === undefined) return unpack(list ?? messages).map((number) => new Piece(number));
  const { form, fields: parts } = run.items[fields];
  /** @type {[string, any][]} */
  const entries = parts.map((/** @type {Stored & {label: string}} */ part) => [
    part.label,
    outline(run, part),
  ]);
  if (form === "list") return entries.map(([, value]) => value);
  return form === "files" ? new Files(entries) : Object.fromEntries(entries);
}

/**
 * @param {any} value an outline, or any data
 * @returns {[string, any][]} none, unless it is a list or a dict
 */
export const entriesOf = (value) =>
  value instanceof Files ? [...value] : Array.isArray(value) || isObject(value) ? Object.entries(value) : [];

/**
 * @param {any} value an outline
 * @returns {number[]}
 */
export const numbersIn = (value) =>
  value instanceof Piece ? [value.number] : entriesOf(value).flatMap(([, inner]) => numbersIn(inner));

/**
 * @param {any} value an outline
 * @param {(number: number) => any} item gives each item, whole or folded
 * @returns {any} JSON data
 */
export function dataOf(value, item) {
  if (value instanceof Piece) {
    const found = item(value.number);
    return "role" in found ? found.raw : found.value;
  }
  if (Array.isArray(value)) return value.map((inner) => dataOf(inner, item));
  const entries = entriesOf(value).map(([key, inner]) => [key, dataOf(inner, item)]);
  return value instanceof Files || isObject(value) ? Object.fromEntries(entries) : value;
}

/**
 * The value as JSON data, once its folded items have been fetched.
 * @param {Controller} app
 * @param {Stored} stored
 */
export async function wholeValue(app, stored) {
  const { run } = app;
  const value = outline(run, stored);
  await fetchWhole(app, numbersIn(value));
  return dataOf(value, run.item);
}

/**
 * A file's text. Deep agents keep it in a record, and older releases of them as a list of lines.
 * @param {any} file
 * @returns {string}
 */
export const textOfFile = (file) => [isObject(file) ? file.content : (file ?? "")].flat().join("\n");
