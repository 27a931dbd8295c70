// The call tree. Only the rows that are in sight are elements, so a run of any size draws at once.

import { dollars, duration, tokens as tokenCount } from "../amounts.js";
import { badge, fill, h, set } from "../dom.js";
import { observed, refresh, reusing, seen, unseen, watch } from "../views.js";
import { failuresIn, rowsOf } from "./rows.js";
import { cameOf, givenTo, nameOf, secondsOf, statusOf, tokensText } from "./words.js";

/** @import { Controller } from "../controller.js" */
/** @import { Row } from "./rows.js" */
/** @typedef {{row: Row, level: number, isOpen: boolean, parent: number, position: number}} Line */
/**
 * @typedef {object} Shown all that a row's element is told. It reads the rest itself
 * @property {number} id
 * @property {number} level
 * @property {boolean | null} isOpen null if nothing is inside it
 * @property {number} position
 * @property {number} failures
 * @property {boolean} isSelected
 * @property {number} [node]
 * @property {number} [agent]
 */

const HEIGHT = 24;
const MARGIN = 4; // rows that are drawn out of sight, on each side
const OPEN_TURNS = 3;
const USUAL_NODES = ["model", "agent", "tools"];
/** @type {Record<string, string>} */
const TONES = { failed: "bad", "cut off": "bad", waiting: "warn", running: "busy" };

/**
 * Sub-agents and older turns start closed, unless they have not ended well.
 * @param {Controller} app
 * @param {Row[]} turns
 */
function linesOf({ focus }, turns) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {(rows: Row[], level: number, parent: number) => void} */
  const add = (rows, level, parent) =>
    rows.forEach((row, index) => {
      const { id, kind, status } = row.span;
      const isLong = row.agent || kind === "graph" || (level === 1 && index < rows.length - OPEN_TURNS);
      const isOpen = row.inside.length > 0 && (focus.toggled.get(id) ?? (!isLong || status !== "ok"));
      lines.push({ row, level, isOpen, parent, position: index + 1 });
      if (isOpen) add(row.inside, level + 1, lines.length - 1);
    });
  add(turns, 1, -1);
  return lines;
}

/**
 * The shown step, or the last one before it in which anything happened.
 * @param {Controller} app
 */
function withARow({ run, step, focus }) {
  let at = step;
  while (at?.idle && !focus.whole) at = run.parent(at);
  return at;
}

/**
 * It is made anew for each run.
 * @param {Controller} app
 */
export function callTree(app) {
  const sheet = h("div.sheet", { role: "presentation" });
  const element = h(
    "div.tree",
    { role: "tree", tabindex: 0, "aria-label": "Calls", onclick, onkeydown },
    sheet,
  );
  const known = observed({
    turns: /** @type {Row[]} */ ([]),
    lines: /** @type {Line[]} */ ([]),
    top: 0,
    height: 600,
  });
  const rows = reusing(
    () => h("div.span", { role: "treeitem" }),
    (row, /** @type {Shown} */ shown) => drawRow(app, row, shown),
  );
  /** @type {unknown[]} the selected span and the step that were last brought into sight */
  let revealed = [null, null];

  let isLeftAlone = false; // the user has scrolled away from a run that goes on

  const look = () => {
    const { scrollTop, scrollHeight, clientHeight } = element;
    if (Math.abs(scrollTop - known.top) > 1)
      isLeftAlone = scrollTop + clientHeight < scrollHeight - 2 * HEIGHT;
    Object.assign(known, { top: element.scrollTop, height: element.clientHeight });
    refresh(element);
  };
  element.addEventListener("scroll", look);
  new ResizeObserver(look).observe(element);

  /** @param {number | null} id */
  const lineOf = (id) =>
    id === null
      ? -1
      : known.lines.findIndex(({ row }) => row.span.id === id || row.folded.some((span) => span.id === id));

  /**
   * @param {Line} line
   * @param {boolean} isOpen
   */
  function toggle(line, isOpen) {
    app.focus.toggled.set(line.row.span.id, isOpen);
    app.host.redraw();
  }

  /** @param {MouseEvent} event */
  function onclick(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const line = known.lines[lineOf(Number(target.closest("[data-span]")?.getAttribute("data-span")))];
    if (!line) return;
    if (target.matches(".twisty")) return toggle(line, !line.isOpen);
    app.focus.toggled.set(line.row.span.id, true);
    app.focus.select(line.row.span.id);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const { lines } = known;
    const at = lineOf(app.focus.selected);
    const [line, page] = [lines[at], Math.floor(known.height / HEIGHT)];
    const go = (/** @type {number} */ to) =>
      app.focus.select(lines[Math.min(Math.max(to, 0), lines.length - 1)].row.span.id);
    /** @type {Record<string, () => void>} */
    const moves = {
      ArrowDown: () => go(at + 1),
      ArrowUp: () => go(at - 1),
      PageDown: () => go(at + page),
      PageUp: () => go(at - page),
      Home: () => go(0),
      End: () => go(lines.length),
      ArrowRight: () => (!line || line.isOpen ? go(at + 1) : toggle(line, true)),
      ArrowLeft: () => (line?.isOpen ? toggle(line, false) : go(line?.parent >= 0 ? line.parent : at)),
      Enter: () => go(at),
    };
    if (!lines.length || !Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    moves[event.key]();
  }

  /** The selected row when the selection changes, or else the last row of the shown step. */
  function follow() {
    const { run, step, focus } = app;
    const { lines } = known;
    const isNew = revealed[0] !== focus.selected;
    const isRunning = app.state.busy && app.following;
    isLeftAlone &&= isRunning;
    if (!isNew && (isRunning ? isLeftAlone : revealed[1] === step)) return;
    const isHere = (/** @type {Line} */ { row, level }) =>
      level > 1 && run.spans.stepOf(run, row.span) === withARow(app);
    const index = unseen(() =>
      isNew && focus.selected !== null ? lineOf(focus.selected) : lines.findLastIndex(isHere),
    );
    revealed = [focus.selected, index < 0 && !isNew ? null : step];
    const top = unseen(() =>
      Math.min(Math.max(known.top, (index + 2) * HEIGHT - known.height), (index - 1) * HEIGHT),
    );
    if (index < 0 || Math.max(top, 0) === unseen(() => known.top)) return;
    known.top = Math.max(top, 0);
    queueMicrotask(() => (element.scrollTop = known.top));
  }

  watch(element, () => (known.turns = rowsOf(app.run, app.focus.whole)));
  watch(element, () => (known.lines = linesOf(app, known.turns)));
  watch(element, follow);
  watch(sheet, () => {
    const { lines, top, height } = known;
    const first = Math.max(Math.floor(top / HEIGHT) - MARGIN, 0);
    const selected = lineOf(app.focus.selected);
    const shown = lines.slice(first, first + Math.ceil(height / HEIGHT) + 2 * MARGIN).map((line, index) => {
      const { row, level, isOpen, position } = line;
      return {
        id: row.span.id,
        node: row.node?.id,
        agent: row.agent?.id,
        level,
        position,
        isOpen: row.inside.length ? isOpen : null,
        failures: isOpen ? 0 : failuresIn(row),
        isSelected: first + index === selected,
      };
    });
    set(sheet, { style: `height: ${lines.length * HEIGHT}px; padding-top: ${first * HEIGHT}px` });
    set(element, { "aria-activedescendant": selected >= 0 && `span-${lines[selected].row.span.id}` });
    fill(sheet, rows(shown));
  });
  return element;
}

/**
 * @param {Controller} app
 * @param {HTMLElement} element
 * @param {Shown} shown
 */
function drawRow(app, element, { id, level, isOpen, position, failures, isSelected, ...wrapped }) {
  const { run } = app;
  const [span, node, agent] = [id, wrapped.node, wrapped.agent].map((one) => run.spans.get(one));
  if (!span) return;
  const [status, { tokens, cost }] = [statusOf(app, span), span];
  const isAnAgent = agent && span.kind === "tool";
  const name = isAnAgent && agent.name !== "LangGraph" ? agent.name : seen(() => nameOf(run, span));
  const [given, came] = [givenTo(run, span) || (agent ? givenTo(run, agent) : ""), cameOf(run, span)];
  set(element, {
    id: `span-${id}`,
    "data-span": id,
    "data-kind": isAnAgent ? "agent" : span.kind,
    "aria-level": level,
    "aria-posinset": position,
    "aria-setsize": -1, // it may still grow
    "aria-expanded": isOpen === null ? null : String(isOpen),
    "aria-selected": String(isSelected),
    style: `--level: ${Math.min(level - 1, 12)}`,
  });
  fill(
    element,
    h("span.twisty", { "aria-hidden": "true" }, isOpen === null ? "" : isOpen ? "▾" : "▸"),
    h(
      "span.words",
      { title: [given, came].filter(Boolean).join("\n→ ") },
      span.kind !== "turn" && h("span.kind", isAnAgent ? "agent" : span.kind),
      node && !USUAL_NODES.includes(node.name) && h("span.muted", `${node.name} › `),
      h("b", name),
      given && h("span.given", ` ${given}`),
      came && h(span.error ? "span.bad" : "span.muted", ` → ${came}`),
    ),
    status && badge(status, TONES[status]),
    failures > 0 && span.status !== "error" && badge(`${failures} failed`, "bad"),
    span.served && badge("served"),
    h(
      "span.tokens",
      { title: tokens && tokensText(tokens) },
      tokens && tokenCount((tokens.input ?? 0) + (tokens.output ?? 0)),
    ),
    h(
      "span.cost",
      { title: tokens && typeof cost !== "number" && "Its price is unknown" },
      tokens && (typeof cost === "number" ? dollars(cost) : "$?"),
    ),
    timeBar(app, id),
  );
  watch(element.firstElementChild ?? element, () =>
    set(element, { "data-here": level > 1 && seen(() => run.spans.stepOf(run, span) === withARow(app)) }),
  );
}

/**
 * Where in its turn a span ran, and for how long.
 * @param {Controller} app
 * @param {number} id
 */
function timeBar(app, id) {
  const [bar, text] = [h("i"), h("span")];
  const element = h("span.time", bar, text);
  return watch(element, () => {
    const { spans } = app.run;
    const span = spans.get(id);
    const seconds = span ? secondsOf(app, span) : null;
    fill(text, seconds !== null && duration(seconds));
    set(bar, { hidden: seconds === null });
    if (!span || seconds === null) return;
    const turn = spans.around(span).at(-1) ?? span;
    const [start, from] = [span.started ?? 0, turn.started ?? 0];
    // A turn that is paused has no end yet, and reaches as far as its last work.
    const last = () =>
      Math.max(
        ...spans
          .inside(turn)
          .slice(-20)
          .map((one) => (one.started ?? 0) + (one.seconds ?? 0)),
      );
    const length = Math.max(secondsOf(app, turn) ?? seen(last) - from, start + seconds - from, 1e-6);
    set(bar, {
      style: `left: min(${((start - from) / length) * 100}%, 100% - 2px); width: ${(seconds / length) * 100}%`,
    });
  });
}
