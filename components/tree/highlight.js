// Marks the text of a search in what is shown, and scrolls to the match that the user went to.

/** @import { Focus } from "./focus.js" */

const MOST_MARKS = 2000;

/**
 * @param {Element} root
 * @param {string} sought in lower case
 * @returns {Range[]} a match may go across elements, as it does over a word in bold
 */
function rangesIn(root, sought) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  /** @type {{node: Node, start: number}[]} */
  const pieces = [];
  let text = "";
  for (let node; (node = walker.nextNode());) {
    const own = node.nodeValue ?? "";
    pieces.push({ node, start: text.length });
    text += own.toLowerCase().length === own.length ? own.toLowerCase() : own;
  }
  const ranges = [];
  let index = 0;
  /** @param {number} at @returns {[Node, number]} */
  const point = (at) => {
    while (pieces[index + 1]?.start <= at) index++;
    return [pieces[index].node, at - pieces[index].start];
  };
  for (
    let at = text.indexOf(sought);
    at >= 0 && ranges.length < MOST_MARKS;
    at = text.indexOf(sought, at + sought.length)
  ) {
    const range = new Range();
    range.setStart(...point(at));
    const [node, last] = point(at + sought.length - 1);
    range.setEnd(node, last + 1);
    ranges.push(range);
  }
  return ranges;
}

/** @param {Range} range Each box around it that scrolls brings it to its middle, from the innermost on. */
function reveal(range) {
  for (
    let box = range.startContainer.parentElement;
    box && !box.matches(".loopscope");
    box = box.parentElement
  ) {
    if (box.scrollHeight <= box.clientHeight) continue;
    const [inner, outer] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom)
      box.scrollTop += inner.top - outer.top - outer.height / 2;
  }
}

/**
 * @param {Element} root
 * @returns {(match: Focus["match"]) => void} for after each drawing
 */
export function highlighter(root) {
  /** @type {Focus["match"]} */
  let current = null;
  /** @type {Focus["match"]} */
  let left = null;
  // What arrives later may push the match out of sight, so it is brought back until the user takes over.
  for (const name of ["wheel", "pointerdown", "keydown"])
    root.addEventListener(name, () => (left = current), { passive: true });
  return (match) => {
    current = match;
    if (!match)
      return void ["loopscope-match", "loopscope-shown"].forEach((name) => CSS.highlights.delete(name));
    const all = rangesIn(root, match.text);
    const holder = root.querySelector("[data-sought]");
    const own = holder ? rangesIn(holder, match.text) : all;
    const shown = own[Math.min(match.nth, own.length - 1)];
    CSS.highlights.set("loopscope-match", new Highlight(...all));
    CSS.highlights.set("loopscope-shown", new Highlight(...(shown ? [shown] : [])));
    if (left === match) return;
    if (shown) reveal(shown);
    else holder?.scrollIntoView({ block: "nearest" });
  };
}
