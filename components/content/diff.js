// Two texts, as the lines that were kept, removed and added.

import { counted, fill, h, json, link } from "../dom.js";

const CONTEXT = 6; // unchanged lines that are shown on each side of a change
const MOST_CELLS = 4_000_000; // past this, all between the common start and the common end counts as replaced

/** @typedef {{sign: " " | "−" | "+", lines: string[]}} Stretch */

/**
 * @param {string[]} before
 * @param {string[]} after
 * @param {(line: string) => string} bare what counts of a line
 * @returns {Stretch[]}
 */
function stretches(before, after, bare) {
  const [a, b] = [before.map(bare), after.map(bare)];
  let [head, tail] = [0, 0];
  while (head < a.length && a[head] === b[head]) head++;
  while (tail < Math.min(a.length, b.length) - head && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const [rows, columns] = [a.length - head - tail, b.length - head - tail];
  const isSmall = rows * columns <= MOST_CELLS;
  // How many lines the two have in common from each pair of places on.
  const common = new Uint32Array(isSmall ? (rows + 1) * (columns + 1) : 0);
  const from = (row = 0, column = 0) => common[row * (columns + 1) + column] ?? 0;
  const agree = (row = 0, column = 0) => isSmall && a[head + row] === b[head + column];
  for (let row = rows - 1; isSmall && row >= 0; row--) {
    for (let column = columns - 1; column >= 0; column--) {
      common[row * (columns + 1) + column] = agree(row, column)
        ? from(row + 1, column + 1) + 1
        : Math.max(from(row + 1, column), from(row, column + 1));
    }
  }
  /** @type {Stretch[]} */
  const found = [];
  /** @type {(sign: Stretch["sign"], line: string) => void} */
  const add = (sign, line) =>
    void (found.at(-1)?.sign === sign ? found.at(-1)?.lines.push(line) : found.push({ sign, lines: [line] }));
  for (const line of after.slice(0, head)) add(" ", line);
  for (let row = 0, column = 0; row < rows || column < columns;) {
    if (row < rows && column < columns && agree(row, column)) {
      add(" ", after[head + column++]);
      row++;
    } else if (row < rows && (column === columns || from(row + 1, column) >= from(row, column + 1)))
      add("−", before[head + row++]);
    else add("+", after[head + column++]);
  }
  for (const line of after.slice(after.length - tail)) add(" ", line);
  return found;
}

/**
 * Two texts are compared as they are, and any other values as JSON.
 * @param {unknown} before
 * @param {unknown} after
 */
export function diff(before, after) {
  const areTexts =
    typeof before === "string" && typeof after === "string" && `${before}${after}`.includes("\n");
  const [old, now] = [before, after].map((value) => (areTexts ? String(value) : json(value)).split("\n"));
  // In JSON, a line gains a comma when another comes after it.
  const found = stretches(old, now, (line) => (areTexts ? line : line.replace(/,$/, "")));
  return h(
    "pre.diff",
    found.map(({ sign, lines }, index) => {
      const text = (/** @type {string[]} */ some) => some.map((line) => `${sign} ${line}\n`).join("");
      if (sign !== " ") return h(sign === "+" ? "ins" : "del", text(lines));
      const [start, end] = [index ? CONTEXT : 0, lines.length - (index < found.length - 1 ? CONTEXT : 0)];
      if (end - start <= CONTEXT) return h("span", text(lines));
      const middle = h("span");
      const open = () => fill(middle, text(lines.slice(start, end)));
      fill(middle, "  ", link(`… ${counted(end - start, "unchanged line")}`, open), "\n");
      return h("span", text(lines.slice(0, start)), middle, text(lines.slice(end)));
    }),
  );
}
