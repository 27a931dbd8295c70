// What a row of the call tree says of a span.

import { entriesOf, Files, outline, Piece } from "../content/stored.js";
import { counted, isObject, json, nodeName } from "../dom.js";
import { seen } from "../views.js";

/** @import { Controller } from "../controller.js" */
/** @import { Step } from "../cursor.js" */
/** @import { Stored } from "../protocol.js" */
/** @import { Run } from "../run.js" */
/** @import { Span } from "./spans.js" */

const LONGEST = 160;
const LONGEST_TASK = 60;
const TELLING = ["messages", "update", "resume", "input", "state", "result", "returned"];

/** @param {string} text @param {number} longest */
function cut(text, longest = LONGEST) {
  const line = text
    .slice(0, longest * 4)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > longest ? `${line.slice(0, longest - 1)}…` : line;
}

/** @param {any} message */
function said({ blocks, calls }) {
  const texts = blocks.map((/** @type {any} */ { kind, text }) =>
    kind === "text" ? text : kind === "reasoning" ? "" : `[${kind === "picture" ? "image" : kind}]`,
  );
  const names = [...Map.groupBy(calls, (call) => /** @type {any} */ (call).name)].map(([name, same]) =>
    same.length > 1 ? `${name} ×${same.length}` : name,
  );
  return [names.length && `calls ${names.join(", ")}`, ...texts].filter(Boolean).join(" ");
}

/**
 * A conversation by its last message, and arguments by the first of them.
 * @param {Run} run
 * @param {any} value an outline, or data
 * @returns {string}
 */
function gist(run, value) {
  if (value instanceof Files) return counted(value.size, "file");
  if (value instanceof Piece) {
    const item = run.items[value.number];
    return "role" in item ? said(item) : gist(run, item.value);
  }
  if (Array.isArray(value)) {
    const last = value.at(-1);
    const item = last instanceof Piece ? run.items[last.number] : { value: last };
    if (item.value?.page_content !== undefined) return counted(value.length, "document");
    const isAnUpdate = isObject(last) && TELLING.some((key) => key in last);
    return "role" in item || isAnUpdate
      ? gist(run, last)
      : value
          .slice(0, 8)
          .map((one) => gist(run, one))
          .join(", ");
  }
  if (!isObject(value)) return typeof value === "string" ? value : value === null ? "" : json(value, 0);
  const telling = TELLING.filter((key) => key in value).map((key) => value[key]);
  for (const one of [...telling, ...Object.values(value)]) {
    const text = gist(run, one);
    if (text) return text;
  }
  return "";
}

/**
 * A node's update or a tool's record says little without its keys.
 * @param {Run} run
 * @param {any} value
 */
function outcome(run, value) {
  const data = value instanceof Piece ? run.items[value.number].value : undefined;
  const isARecord = entriesOf(data).length > 0 && isObject(data) && !TELLING.some((key) => key in data);
  return isARecord ? json(data, 0) : gist(run, value);
}

/**
 * What it was given: a tool's main argument, a sub-agent's task, a turn's question.
 * @param {Run} run
 * @param {Span} span
 */
export function givenTo(run, { kind, input }) {
  if (!input || ["node", "model", "router", "middleware"].includes(kind)) return "";
  const value = outline(run, input);
  const data = value instanceof Piece ? run.items[value.number].value : value;
  if (kind === "store" && isObject(data))
    return cut(
      [data.namespace ?? data.namespace_prefix, data.key ?? data.query]
        .flat()
        .filter((one) => typeof one === "string")
        .join(" / "),
    );
  return cut(gist(run, kind === "turn" && isObject(data) ? (data.input ?? null) : value));
}

/**
 * What came of it.
 * @param {Run} run
 * @param {Span} span
 */
export function cameOf(run, { kind, error, note, output, question }) {
  if (error) return cut(error);
  if (kind === "middleware" || kind === "router") return note ?? "";
  const result = question ?? output;
  return [note, result && cut(outcome(run, outline(run, result)))].filter(Boolean).join("; ");
}

/**
 * @param {Run} run
 * @param {Span} span
 */
export function nameOf(run, span) {
  if (span.kind !== "turn") return nodeName(span.name);
  const step = run.spans.stepOf(run, span);
  const turns = run.spans.inside(null).filter(({ id, note }) => id <= span.id && !note);
  // Without work of its own, it is known only by its place.
  if (!step || !run.spans.inside(span).length) return `turn ${Math.max(turns.length, 1)}`;
  const root = run.enclosing(step).at(-1);
  const branch = run.branchName(root);
  return `turn ${root.turn}${branch && branch !== "original" ? `, ${branch}` : ""}`;
}

/**
 * What a subgraph was asked, to tell it from those beside it.
 * @param {Run} run
 * @param {Step[]} steps
 */
export function taskOf(run, steps) {
  const messages = run.messages(steps.slice(0, 2).find((step) => run.messages(step).length));
  const asked = messages.map((number) => run.items[number]).findLast(({ role }) => role === "human");
  return asked ? cut(said(asked), LONGEST_TASK) : "";
}

/**
 * Empty if it went well.
 * @param {Controller} app
 * @param {Span} span
 */
export function statusOf(app, span) {
  const { status } = span;
  if (status === "waiting") return seen(() => hasGoneOn(app.run, span)) ? "waited" : "waiting";
  if (status !== "running") return { ok: "", error: "failed", cut_off: "cut off" }[status];
  if (app.state.busy || seen(() => app.state.clock !== null)) return "running";
  return app.state.holds ? "paused" : "not ended";
}

/**
 * For one that is running, the time so far.
 * @param {Controller} app
 * @param {Span} span
 */
export function secondsOf(app, { status, seconds, started }) {
  if (status !== "running") return seconds ?? null;
  const { clock } = app.state;
  return clock === null || typeof started !== "number" ? null : Math.max(clock - started, 0);
}

/** @param {Record<string, number | null>} tokens */
export function tokensText({ input, output, cache_read, cache_write, reasoning }) {
  /** @type {(count: number | null, word: string) => string} */
  const some = (count, word) => (count ? `${count.toLocaleString("en")} ${word}` : "");
  /** @type {(count: number | null, word: string, details: string[]) => string} */
  const part = (count, word, details) =>
    `${count?.toLocaleString("en") ?? "unknown"} ${word}` +
    (details.some(Boolean) ? ` (${details.filter(Boolean).join(", ")})` : "");
  const cache = [some(cache_read, "cached"), some(cache_write, "written to the cache")];
  return `${part(input, "tokens in", cache)}, ${part(output, "out", [some(reasoning, "reasoning")])}`;
}

/**
 * A span with the sub-agent that it is in, as in "researcher (Find Q3 revenue) › fetch_filing notes".
 * @param {Run} run
 * @param {Span} span
 */
export function titleOf(run, span) {
  const graph = run.spans.around(span).find(({ kind }) => kind === "graph");
  const task = graph && cut(givenTo(run, graph), LONGEST_TASK);
  const within = graph ? `${graph.name}${task ? ` (${task})` : ""} › ` : "";
  return `${within}${nameOf(run, span)} ${cut(givenTo(run, span), LONGEST_TASK)}`.trim();
}

/**
 * @param {Run} run
 * @param {import("./places.js").Place} place
 */
export function placeOf(run, { span: id, step: at, part }) {
  const [span, step] = [run.spans.get(id), run.steps.get(at)];
  return `${span ? titleOf(run, span) : [...step.path, `step ${step.number}`].join(" › ")} · ${part}`;
}

/**
 * Whether a later turn has done the work at which this one stopped.
 * @param {Run} run
 * @param {Span} span
 * @returns {boolean}
 */
function hasGoneOn(run, span) {
  const last = span.kind === "turn" && run.spans.inside(span).at(-1);
  const from = last ? run.spans.stepOf(run, last) : run.steps.get(span.at);
  const isAnswered = last && last.status === "waiting" && hasGoneOn(run, last);
  return isAnswered || Boolean(from && run.ledTo(from));
}
