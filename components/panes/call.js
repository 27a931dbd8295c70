// The span that is selected in the call tree: its input, its output, and what can be done with it.

import { dollars, duration } from "../amounts.js";
import { entriesOf, outline, Piece } from "../content/stored.js";
import { changeView, valueView } from "../content/value.js";
import { needWhole } from "../content/whole.js";
import { badge, button, empty, fill, fold, h, isObject, link, view } from "../dom.js";
import { frameView } from "../sources.js";
import { givenTo, nameOf, secondsOf, statusOf, tokensText } from "../tree/words.js";
import { trialOf } from "../trial.js";
import { seen, watch } from "../views.js";
import { breakpointRow } from "./breakpoints.js";
import { tryButton } from "./model_input.js";
import { requestDifference } from "./request_difference.js";

/** @import { Controller } from "../controller.js" */
/** @import { Stack, Stored } from "../protocol.js" */
/** @import { Span } from "../tree/spans.js" */

/** @param {Controller} app */
export function callPane(app) {
  let isScrolled = false; // asking would force a layout
  const element = h("div.pane.call-pane", { onscroll: () => (isScrolled = element.scrollTop > 0) });
  return watch(element, () => {
    const { run, focus } = app;
    const id = focus.selected;
    /**
     * A part is drawn again only when a field that it shows has changed, and not with each new total.
     * @template {keyof Span} K
     * @param {K} key
     */
    const field = (key) => seen(() => run.spans.get(id)?.[key]);
    const head = () => {
      const span = run.spans.get(id);
      return span && heading(app, span);
    };
    if (!field("kind")) return fill(element, empty("Select a row in Calls to see its input and output."));
    const values = view("div", () =>
      valuesOf(app, /** @type {Span} */ (Object.fromEntries(VALUES.map((key) => [key, field(key)])))),
    );
    const actions = view("div", () => breakpoints(app, field("kind"), field("name"), field("at")));
    const stacks = view("div", () => id !== null && field("status") === "running" && stackButton(app, id));
    fill(element, view("div", head), actions, stacks, values);
    if (isScrolled) queueMicrotask(() => !focus.match && element.scrollTo(0, 0));
  });
}

/** @type {(keyof Span)[]} */
const VALUES = ["id", "kind", "status", "error", "input", "output", "received", "question"];

/**
 * @param {Controller} app
 * @param {Span} span
 */
function heading(app, span) {
  const { run } = app;
  const [status, { tokens, cost }] = [statusOf(app, span), span];
  const around = run.spans.around(span);
  const to = (/** @type {Span} */ other, label = seen(() => nameOf(run, other))) =>
    link(label, () => app.focus.select(other.id), { title: givenTo(run, other) || other.note });
  const way = around.filter(({ kind }) => ["turn", "graph", "node"].includes(kind)).reverse();
  const wrappers = around.slice(
    0,
    around.findIndex(({ kind }) => kind !== "middleware"),
  );
  const changers = wrappers.filter(({ note }) => note).reverse();
  const agents = seen(() => run.spans.inside(span).filter(({ kind }) => kind === "graph"));
  const time = view("span", () => {
    const seconds = secondsOf(app, span);
    return seconds !== null && `${duration(seconds)}${span.status === "running" ? " so far" : ""}`;
  });
  const facts = [
    typeof span.step === "number" && `step ${span.step}`,
    tokens && tokensText(tokens),
    tokens && (typeof cost === "number" ? dollars(cost) : "price unknown"),
    span.kind !== "turn" && span.note,
  ];
  return [
    h(
      "nav.way",
      { "aria-label": "Called from" },
      way.map((other) => [to(other), " › "]),
    ),
    h(
      "h3",
      h("span.muted", span.kind),
      h(
        "code",
        seen(() => nameOf(run, span)),
      ),
      status && badge(status, span.error ? "bad" : "plain"),
      span.served && badge("served"),
      app.live && span.kind === "model" && tryIt(app, span),
    ),
    h(
      "p.muted.facts",
      time,
      facts.filter(Boolean).map((fact) => h("span", fact)),
    ),
    changers.length > 0 &&
      h(
        "p.way",
        "On the way: ",
        changers.map((other) => [to(other), ` ${other.note}. `]),
      ),
    agents.length > 0 &&
      h(
        "p.way",
        "Made by ",
        agents.map((other) => [to(other), " "]),
      ),
  ];
}

/**
 * @param {Controller} app
 * @param {Span} span
 */
function tryIt(app, { at = "", position }) {
  const from = app.run.steps.get(at);
  const call =
    from && typeof position === "number" && (app.run.ledTo(from)?.calls ?? from.attempts)?.[position];
  return call && tryButton(app, call, trialOf(app, at, position ?? 0));
}

/**
 * @param {Controller} app
 * @param {string} [kind]
 * @param {string} [target]
 * @param {string} [at]
 */
function breakpoints(app, kind, target, at) {
  if (!app.state.holds) return [];
  if (kind === "tool") return breakpointRow(app, `Break on a call to ${target}`, { kind, target, path: [] });
  const node = seen(() => {
    const span = app.run.spans.get(app.focus.selected);
    return span && [span, ...app.run.spans.around(span)].find((one) => one.kind === "node")?.name;
  });
  const from = app.run.steps.get(at);
  const isNext = kind !== "turn" && from?.next?.includes(node);
  return (
    isNext && breakpointRow(app, `Break before ${node}`, { kind: "before", target: node, path: from.path })
  );
}

/**
 * @param {Controller} app
 * @param {Span} span
 */
function valuesOf(app, { id, kind, status, error, input, output, received, question }) {
  const { run } = app;
  /** @type {(title: string, stored: Stored | null | undefined, missing?: string) => unknown} */
  const section = (title, stored, missing) =>
    (stored || missing) &&
    h(
      "section",
      { "aria-label": title },
      h("h4", title),
      stored ? valueView(app, outline(run, stored)) : h("p.muted", missing),
    );
  const nothing = { running: "None yet.", ok: "None." }[String(status)];
  const failure = error && h("section", { "aria-label": "Error" }, h("h4", "Error"), h("pre.bad", error));
  const given = [
    section("Input", input, "None was recorded."),
    section("What its function received", received),
  ];
  const made = [failure, section("Question", question), section("Output", output, nothing)];
  if (kind === "middleware" && input && output) return [changes(app, input, output), made, given];
  // What a model, a node or a graph is given is mostly the long conversation so far, so that comes last.
  if (kind === "model") return [made, requestDifference(app, () => id), given];
  return ["node", "router", "graph"].includes(kind) ? [made, given] : [given, made];
}

/**
 * Each part of a request or a reply that a middleware changed, beside what it was.
 * @param {Controller} app
 * @param {Stored} input
 * @param {Stored} output
 */
function changes(app, input, output) {
  const { run } = app;
  /** @param {any} value an outline, whose dicts and lists may be one item */
  const opened = (value) => {
    if (!(value instanceof Piece) || "role" in run.items[value.number]) return value;
    needWhole(app, [value.number]);
    const { value: data, folded } = run.item(value.number);
    return !folded && (isObject(data) || Array.isArray(data)) ? data : value;
  };
  const [request, result] = [input, output].map((stored) => opened(outline(run, stored)));
  /** @type {(before: any, after: any) => unknown} */
  const compared = (before, after) =>
    entriesOf(opened(after)).map(([part, value]) =>
      h(
        "section",
        { "aria-label": `Change of ${part}` },
        h("h4", "It changed ", h("code", part)),
        changeView(app, opened(before)?.[part] ?? null, value),
      ),
    );
  return [
    entriesOf(opened(result.passed_on)).map(([, parts]) => compared(request, parts)),
    result.received && compared(result.received, result.returned),
  ];
}

/**
 * @param {Controller} app
 * @param {number} span
 */
function stackButton(app, span) {
  const found = h("div.stacks");
  /** @param {Stack} stack @param {number} index */
  function stackView({ name, frames }, index) {
    const own = frames.filter((frame) => frame.user || frame === frames.at(-1));
    const all = () => frames.map((frame) => frameView(app, frame));
    const build = () => [
      own.map((frame) => frameView(app, frame)),
      own.length < frames.length && fold("Every frame", all),
    ];
    return fold(name, build, index === 0);
  }
  const read = () =>
    app.ask({ do: "stacks", span }).then(
      (stacks) =>
        fill(
          found,
          stacks.length
            ? stacks.map(stackView)
            : h("p.muted", "No thread or coroutine is at work for it now."),
        ),
      (error) => fill(found, h("p.bad", { role: "alert" }, error.message)),
    );
  return app.live && seen(() => app.state.clock !== null) && [button("Show its stack", read), found];
}
