// A bar for each request, in its parts, with the share that the provider read from its cache under it.

import { tokens as compact } from "../amounts.js";
import { fill, h, set, svg } from "../dom.js";
import { titleOf } from "../tree/words.js";

/** @import { Controller } from "../controller.js" */
/** @import { RequestSize } from "../protocol.js" */

const [HEIGHT, CACHE, WIDTH] = [110, 14, 10]; // of the tallest bar, of a request that is all cached, of a column
const MOST_TOOLS = 4; // with a colour of their own
/** @type {Record<string, string>} */
const COLOURS = { system: "#3b6cf0", tools: "#9750f0", history: "#12a150", media: "#7d8699" };
const RESULTS = ["#e08a00", "#e0527d", "#0fa3b1", "#b5a400", "#a2673f"];
const OTHER_TOOLS = "other results";

/**
 * @param {Controller} app
 * @param {RequestSize[]} requests
 */
export function requestChart(app, requests) {
  const sum = (/** @type {RequestSize["parts"]} */ parts) =>
    parts.reduce((total, part) => total + part[2], 0);
  const kinds = [
    ...Map.groupBy(
      requests.flatMap(({ parts }) => parts),
      (part) => part[1],
    ),
  ]
    .map(([label, parts]) => ({ label, kind: parts[0][0], total: sum(parts) }))
    .sort((one, other) => other.total - one.total);
  const ofTools = kinds.filter(({ kind }) => kind === "results").map(({ label }) => label);
  /** @type {(kind: string, label: string) => string} */
  const colour = (kind, label) => COLOURS[kind] ?? RESULTS[Math.min(ofTools.indexOf(label), MOST_TOOLS)];
  const largest = requests.reduce((most, { parts }) => Math.max(most, sum(parts)), 1);

  // One path for each colour, so that thousands of requests are a handful of elements.
  /** @type {Map<string, string>} */
  const paths = new Map();
  /** @type {(paint: string, x: number, y: number, height: number) => void} */
  const add = (paint, x, y, height) =>
    void paths.set(paint, `${paths.get(paint) ?? ""}M${x} ${y}h${WIDTH - 2}v${height}h${2 - WIDTH}z`);
  let x = -WIDTH;
  const lefts = requests.map(({ parts, cached, agent }, index) => {
    x += index && agent !== requests[index - 1].agent ? WIDTH * 2 : WIDTH;
    let y = HEIGHT;
    for (const [kind, label, length] of parts) {
      add(colour(kind, label), x, (y -= (length / largest) * HEIGHT), (length / largest) * HEIGHT);
    }
    if (cached !== null) add("var(--line)", x, HEIGHT + 4, CACHE * (1 - cached));
    if (cached) add("var(--ink)", x, HEIGHT + 4 + CACHE * (1 - cached), CACHE * cached);
    return x;
  });

  const marker = svg("rect", {
    class: "marker",
    width: WIDTH,
    height: HEIGHT + CACHE + 4,
    visibility: "hidden",
  });
  const said = h("p.pointed", { "aria-live": "polite" });
  let pointed = 0;
  /** @param {number} index */
  function point(index) {
    pointed = Math.min(Math.max(index, 0), requests.length - 1);
    const { span: id, parts, cached } = requests[pointed];
    const span = app.run.spans.get(id);
    set(marker, { x: lefts[pointed] - 1, visibility: "visible" });
    const share = cached === null ? "cached share unknown" : `${Math.round(cached * 100)}% cached`;
    const sizes = parts
      .toSorted((one, other) => other[2] - one[2])
      .map(([, label, length]) => `${label} ${compact(length)}`);
    fill(
      said,
      h("b", span && `${titleOf(app.run, span)}, step ${span.step ?? "?"}: `),
      `${compact(sum(parts))} characters, ${share}. ${sizes.join(", ")}`,
    );
  }
  /** @param {MouseEvent} event */
  function onpointermove(event) {
    const box = picture.getBoundingClientRect();
    const at = ((event.clientX - box.left) / box.width) * (x + WIDTH);
    point(lefts.findLastIndex((left) => left <= at));
  }
  const select = () => app.focus.select(requests[pointed].span);
  /** @param {KeyboardEvent} event */
  function onkeydown({ key }) {
    if (key === "ArrowLeft" || key === "ArrowRight") point(pointed + (key === "ArrowLeft" ? -1 : 1));
    if (key === "Enter") select();
  }
  const picture = svg(
    "svg",
    {
      class: "requests",
      role: "application",
      tabindex: 0,
      "aria-label": "The size of each request. The arrow keys choose one, and Enter shows it",
      viewBox: `0 0 ${x + WIDTH} ${HEIGHT + CACHE + 4}`,
      preserveAspectRatio: "none",
      style: `max-width: ${(x + WIDTH) * 3}px`,
      onpointermove,
      onkeydown,
      onclick: (/** @type {MouseEvent} */ event) => (onpointermove(event), select()),
    },
    marker,
    [...paths].map(([paint, d]) => svg("path", { d, style: `fill: ${paint}` })),
  );
  point(requests.findIndex(({ parts }) => sum(parts) === largest));
  const key = (/** @type {string} */ paint, /** @type {string} */ label) =>
    h("span", h("i", { style: `background: ${paint}` }), label);
  const named = kinds.filter(({ label }) => ofTools.indexOf(label) < MOST_TOOLS);
  return h(
    "figure.chart",
    picture,
    h(
      "figcaption",
      named.map(({ kind, label }) => key(colour(kind, label), label)),
      ofTools.length > MOST_TOOLS && key(RESULTS[MOST_TOOLS], OTHER_TOOLS),
      requests.some(({ cached }) => cached !== null) && key("var(--ink)", "cached share, under each bar"),
    ),
    said,
  );
}
