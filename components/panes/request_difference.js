// What changed in a model call's request since the same agent's previous one, and who changed it.

import { answerTo } from "../answers.js";
import { badge, fold, h, link, view } from "../dom.js";

/** @import { Controller } from "../controller.js" */
/** @import { PartSize, RequestChange, RequestDifference } from "../protocol.js" */

const MOST_CHANGES = 8;
/** @type {Record<string, string>} */
const TONES = { added: "new", removed: "removed" };

/**
 * @param {Controller} app
 * @param {() => number | undefined} spanOf gives the call's span, once that is known
 */
export function requestDifference(app, spanOf) {
  const element = h("section.difference", { "aria-label": "Since the last request" });
  const answer = answerTo(app, element, () => {
    const span = spanOf();
    return app.live && span !== undefined ? { do: /** @type {const} */ ("compare request"), span } : null;
  });
  return view(element, () =>
    answer.error ? h("p.bad", answer.error) : answer.value && parts(app, answer.value),
  );
}

/**
 * @param {Controller} app
 * @param {RequestDifference} difference
 */
function parts(app, { previous, changes, prefix, parts: sizes, size, too_long }) {
  const rows = changes.map((change) => changeRow(app, change));
  const earlier = sizes.reduce((sum, part) => sum + (part.previous ?? 0), 0);
  const summary = `${size.toLocaleString("en")} characters${previous === null ? "" : ` (${signed(size - earlier)})`}, by part`;
  return [
    previous === null
      ? h("h4", "This agent's first request")
      : h(
          "h4",
          "Since the last request",
          link("Show that one", () => app.focus.select(previous)),
        ),
    too_long && h("p.bad", too_long),
    previous !== null && !rows.length && h("p", "Nothing has changed."),
    rows.slice(0, MOST_CHANGES),
    rows.length > MOST_CHANGES && fold(`${rows.length - MOST_CHANGES} more`, () => rows.slice(MOST_CHANGES)),
    prefix && h("p.muted", prefix.text),
    fold(
      summary,
      () =>
        h(
          "table",
          sizes.map((part) => sizeRow(part, size)),
        ),
      Boolean(too_long),
    ),
  ];
}

/** @param {number} count */
const signed = (count) => count.toLocaleString("en", { signDisplay: "always" }).replace("-", "−");

/**
 * @param {PartSize} part
 * @param {number} whole
 */
const sizeRow = ({ label, size, previous }, whole) =>
  h(
    "tr",
    h("td", label),
    h("td", h("meter", { value: size / (whole || 1), "aria-label": `The share of ${label}` })),
    h("td", size.toLocaleString("en")),
    h("td.muted", previous !== null && size !== previous && signed(size - previous)),
  );

/**
 * @param {Controller} app
 * @param {RequestChange} change
 */
function changeRow(app, { kind, text, by, before, after }) {
  const authors = by.flatMap(({ name, span }) =>
    span === null ? [] : [link(name, () => app.focus.select(span))],
  );
  const isAsUsual = kind === "added"; // what was added is there to read, among the messages
  return h(
    "div.change",
    h("p", badge(kind, TONES[kind] ?? "changed"), " ", text, " ", authors),
    !isAsUsual && h("pre.diff", before && h("del", `− ${before}`), after && h("ins", `+ ${after}`)),
  );
}
