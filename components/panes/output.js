// What the tasks printed, logged and streamed on the way to the shown step, each attempt at a task apart.

import { badge, counted, empty, fill, h, nodeName, set } from "../dom.js";
import { unpack } from "../run.js";
import { reusing, watch } from "../views.js";

/** @import { Controller } from "../controller.js" */
/** @import { Step } from "../cursor.js" */
/** @typedef {{task: string, node: string, kind: string, text: string, attempt: number}} Piece */

const MOST_STEPS = 200;
/** @type {Record<string, string>} */
const TONES = { stderr: "bad", log: "warn", custom: "busy" };

/**
 * The steps whose tasks have run by the shown one, oldest first. Its own count until they lead somewhere.
 * @param {Controller} app
 * @returns {Step[]}
 */
export function stepsWithOutput({ run, step }) {
  if (!step || !run.hasOutput) return [];
  /** @type {(one: Step) => Step[]} */
  const withInner = (one) => [...run.children(one).flat().flatMap(withInner), one];
  /** @type {(last: Step) => Step[]} */
  const before = (last) =>
    run
      .ancestors(last)
      .reverse()
      .flatMap((/** @type {Step} */ one) => (one.source === "loop" && one.parent ? [run.parent(one)] : []))
      .flatMap(withInner);
  const [, ...around] = run.enclosing(step);
  const outer = around.reverse().flatMap((/** @type {Step} */ one) => [...before(one), one]);
  const steps = [...outer, ...before(step), ...(run.ledTo(step) ? [] : withInner(step))];
  return steps.filter((one) => one.output?.length);
}

/**
 * It is made anew for each run.
 * @param {Controller} app
 */
export function outputPane(app) {
  const element = h("div.pane.output");
  const sections = reusing(
    () => h("div"),
    (section, /** @type {string} */ id) => {
      const step = app.run.steps.get(id);
      fill(section, tasks(step, unpack(step.output).map(app.run.value)));
      set(section, { "data-sought": Boolean(app.focus.soughtIn(unpack(step.output))) });
    },
  );
  const toTheEnd = () => !app.focus.match && (element.scrollTop = element.scrollHeight);
  new ResizeObserver(toTheEnd).observe(element);
  let shown = "";
  return watch(element, () => {
    const steps = stepsWithOutput(app);
    const atTheEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 30;
    const earlier = steps.length - MOST_STEPS;
    fill(
      element,
      earlier > 0 && h("p.muted", `Go back to see the output of ${counted(earlier, "earlier step")}.`),
      sections(steps.slice(-MOST_STEPS).map((step) => step.id)),
      !steps.length && empty(nothing(app)),
    );
    if (atTheEnd || shown !== (app.step?.id ?? "")) queueMicrotask(toTheEnd);
    shown = app.step?.id ?? "";
  });
}

/** @param {Controller} app */
function nothing({ step }) {
  return step?.values && !step.output
    ? "This run was shared without its output."
    : "No print, log record or stream writer event is recorded up to this step.";
}

/**
 * @param {Step} step
 * @param {Piece[]} pieces
 */
function tasks(step, pieces) {
  const groups = [...Map.groupBy(pieces, (piece) => piece.task).values()];
  return groups.map((own) => {
    const alike = groups.filter((other) => other[0].node === own[0].node);
    const which = alike.length > 1 ? `, task ${alike.indexOf(own) + 1} of ${alike.length}` : "";
    const ranAgain = own.some((piece) => piece.attempt > 1);
    return [...Map.groupBy(own, (piece) => piece.attempt)].map(([number, written]) =>
      attempt(step, written, ranAgain ? `${which}, attempt ${number}` : which),
    );
  });
}

/**
 * @param {Step} step
 * @param {Piece[]} pieces
 * @param {string} which
 */
function attempt(step, pieces, which) {
  const { node } = pieces[0];
  return h(
    "section.key",
    { "data-output": node },
    h(
      "div.heading",
      h("code.name", [...step.path, nodeName(node)].join(" › ")),
      h("span.muted", `step ${step.number + Number(node !== "__start__")}${which}`),
    ),
    pieces.map(({ kind, text }) => h("div.piece", badge(kind, TONES[kind]), h("pre", text))),
  );
}
