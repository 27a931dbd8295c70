// Puts the value of a state key together from the items that the server sent.

import { unpack } from "./run.js";

/** @import { Controller } from "./controller.js" */
/** @import { Ranges } from "./protocol.js" */
/** @typedef {{item: number} | {list: Ranges} | {messages: Ranges}} Stored */

/**
 * @param {Stored} stored
 * @returns {number[]}
 */
export function numbersIn(stored) {
  return "item" in stored ? [stored.item] : unpack("list" in stored ? stored.list : stored.messages);
}

/**
 * @param {Controller["run"]} run
 * @param {Stored} stored
 */
export function valueOf(run, stored) {
  const parts = numbersIn(stored).map((number) =>
    "messages" in stored ? run.item(number).raw : run.value(number),
  );
  return "item" in stored ? parts[0] : parts;
}

/**
 * The value, once its folded items have been fetched.
 * @param {Controller} app
 * @param {Stored} stored
 */
export async function wholeValue(app, stored) {
  await Promise.all(
    numbersIn(stored)
      .filter((number) => app.run.items[number].folded)
      .map((number) => app.unfold(number)),
  );
  return valueOf(app.run, stored);
}
