// Where the money went. The server adds it up, and each figure here leads to its calls.

import { bytes, dollars, duration } from "../amounts.js";
import { answerTo } from "../answers.js";
import { counted, empty, fill, h, link, saveFile, set } from "../dom.js";
import { givenTo, nameOf, titleOf, tokensText } from "../tree/words.js";
import { watch } from "../views.js";
import { requestChart } from "./cost_chart.js";

/** @import { Controller } from "../controller.js" */
/** @import { Costs, Total } from "../protocol.js" */

const [MOST_ROWS, MOST_CALLS] = [12, 20];
/** @type {Record<string, string>} */
const COUNTS = { input: "In", cache_read: "Cached", output: "Out", reasoning: "Reasoning" };

/**
 * It is made anew for each run.
 * @param {Controller} app
 */
export function costPane(app) {
  const element = h("div.pane.costs");
  const answer = answerTo(app, element, () => ({ do: "cost" }));
  /** @type {Set<string>} the groups and tables that the user has opened, which stay so as the sums change */
  const opened = new Set();

  return watch(element, () => {
    const { value: costs, error } = answer;
    fill(
      element,
      error ? h("p.bad", { role: "alert" }, error) : costs ? sums(app, costs, opened) : empty("Adding up…"),
    );
  });
}

/** @param {number | null | undefined} count */
const number = (count) => count?.toLocaleString("en") ?? "";

/**
 * @param {Controller} app
 * @param {Costs} costs
 * @param {Set<string>} opened
 */
function sums(app, { total, served, is_partial, models, agents, tools, turns, requests }, opened) {
  const { run } = app;
  const unrecorded = "Some steps ran while model calls were not recorded, so what they cost is unknown.";
  if (!total.calls.length && !tools.length)
    return empty(is_partial ? unrecorded : "No model or tool has been called.");
  const csv = () =>
    app.attempt(app.downloadCalls()?.then((blob) => saveFile(blob, "cost.csv")) ?? Promise.resolve());
  /** @param {Total} one */
  const withItsTask = ({ name, span: id }) => {
    const span = run.spans.get(id);
    return span ? [h("b", nameOf(run, span)), " ", givenTo(run, span) || span.note] : h("b", name);
  };
  const facts = [
    counted(total.calls.length, "model call") + (served ? ` (${served} served, at no cost)` : ""),
    total.tokens ? tokensText(total.tokens) : total.calls.length > 0 && "tokens unknown",
  ];
  const price = total.cost === null ? "Cost unknown" : dollars(total.cost) + (is_partial ? " + unknown" : "");
  return [
    h(
      "h3",
      price,
      h("span.muted", "for the whole run"),
      link("CSV of this branch", csv, { class: "link apart" }),
    ),
    h("p.muted", facts.filter(Boolean).join(", ")),
    is_partial && h("p.warn", unrecorded),
    total.cost === null &&
      h("p.muted", "A model's price is not listed, or a reply did not say how many tokens it took."),
    requests.length > 0 && [
      h("h4", "Each request", h("span.muted", "its size in characters, agent by agent")),
      requestChart(app, requests),
    ],
    table(app, "Model", models, withItsTask, opened),
    agents.length > 1 && table(app, "Agent", agents, withItsTask, opened),
    table(app, "Tool", tools, withItsTask, opened),
    turns.length > 1 && table(app, "Turn", turns, withItsTask, opened),
  ];
}

/**
 * @param {Controller} app
 * @param {string} title
 * @param {Total[]} totals
 * @param {(total: Total) => unknown} label
 * @param {Set<string>} opened
 */
function table(app, title, totals, label, opened) {
  if (!totals.length) return [];
  const { run } = app;
  const isOfTools = title === "Tool";
  const kinds = Object.keys(COUNTS).filter((kind) => totals.some(({ tokens }) => tokens?.[kind]));
  const body = h("tbody");
  const flip = (/** @type {string} */ key) => () => {
    if (!opened.delete(key)) opened.add(key);
    draw();
    /** @type {HTMLElement | undefined} */ (
      [...body.querySelectorAll("[data-key]")].find((one) => one.getAttribute("data-key") === key)
    )?.focus();
  };

  /** @param {{seconds?: number | null, tokens?: Total["tokens"], cost?: number | null}} one */
  const figures = ({ seconds, tokens, cost }) => [
    h("td", typeof seconds === "number" && duration(seconds)),
    kinds.map((kind) => h("td", tokens ? number(tokens[kind]) : !isOfTools && kind === "input" && "unknown")),
    h("td", typeof cost === "number" ? (cost > 0 || !isOfTools) && dollars(cost) : "unknown"),
  ];

  /** @type {(key: string, left: number, noun: string) => unknown} */
  const more = (key, left, noun) =>
    left > 0 &&
    h("tr", h("td", link(`Show ${counted(left, `more ${noun}`)}`, flip(key), { "data-key": key })));

  /** @param {number} id */
  function callRow(id) {
    const span = run.spans.get(id);
    const name = span && `${titleOf(run, span)}${typeof span.step === "number" ? `, step ${span.step}` : ""}`;
    const onclick = () => app.focus.select(id);
    return (
      span &&
      h(
        "tr.one-call",
        { onclick },
        h("td", h("button.link", { type: "button", title: name }, name)),
        h("td"),
        isOfTools && h("td"),
        figures(span),
      )
    );
  }

  /** @param {Total} total */
  function group(total) {
    const key = `${title} ${total.span ?? total.name}`;
    const calls = opened.has(key)
      ? total.calls.slice(0, opened.has(`${key} all`) ? undefined : MOST_CALLS)
      : [];
    const name = h(
      "button.link",
      { type: "button", "aria-expanded": String(opened.has(key)), "data-key": key },
      label(total),
    );
    return [
      h(
        "tr",
        { onclick: flip(key) },
        h("td", set(name, { title: name.textContent })),
        h("td", number(total.calls.length)),
        isOfTools && h("td", total.resent ? bytes(total.resent) : ""),
        figures(total),
      ),
      calls.map(callRow),
      opened.has(key) && more(`${key} all`, total.calls.length - calls.length, "call"),
    ];
  }

  function draw() {
    const shown = opened.has(title) ? totals : totals.slice(0, MOST_ROWS);
    fill(body, shown.map(group), more(title, totals.length - shown.length, title.toLowerCase()));
  }
  draw();
  const sent = h("th", { title: "How much of its results was sent to models, over all requests" }, "Sent on");
  const inside = isOfTools && "Of the model calls that were made inside the tool";
  const counts = kinds.map((kind) => h("th", { title: inside }, COUNTS[kind]));
  const head = h(
    "tr",
    h("th", title),
    h("th", "Calls"),
    isOfTools && sent,
    h("th", "Time"),
    counts,
    h("th", { title: inside }, "Cost"),
  );
  return h("table", { "aria-label": `Cost by ${title.toLowerCase()}` }, h("thead", head), body);
}
