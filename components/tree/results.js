// The search field of a run, and the list of what it finds.

import { needWhole } from "../content/whole.js";
import { counted, empty, fill, h, link, set, view } from "../dom.js";
import { observed, reusing, seen, unseen, watch } from "../views.js";
import { foldedItems, indexOf, search } from "./search.js";
import { placeOf } from "./words.js";

/** @import { Controller } from "../controller.js" */
/** @import { Found } from "./search.js" */

const PAGE = 20;

/** @param {Controller} app */
export function searchField(app) {
  const field = h("input", {
    type: "search",
    "aria-label": "Search this run",
    "aria-keyshortcuts": "/",
    spellcheck: "false",
    onfocus: () => needWhole(app, foldedItems(app.run)).then(() => indexOf(app.run)), // ahead of the first letter
    oninput: () => app.focus.search(field.value),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && !(event.isComposing || event.altKey || app.focus.followed))
        app.focus.next(event.shiftKey ? -1 : 1);
      if (event.key === "Escape" && !field.value) field.blur();
    },
  });
  watch(field, () => set(field, { placeholder: `Search this run${app.live ? ", or follow a text" : ""}` }));
  return watch(field, () => field.value !== app.focus.query && (field.value = app.focus.query));
}

/**
 * It is made anew for each run.
 * @param {Controller} app
 */
export function resultList(app) {
  const asked = observed({ limit: PAGE });
  const rows = reusing(
    () => h("button.result", { type: "button" }),
    (row, /** @type {Found} */ found) => {
      const isShown = seen(() => app.focus.match?.result === found.key);
      const [before, match, after] = found.excerpt;
      set(row, { "aria-current": isShown && "true", "data-result": found.key });
      fill(
        row,
        h(
          "span.where",
          seen(() => placeOf(app.run, found)),
          found.count > 1 && h("span.muted", ` ×${found.count}`),
        ),
        h("span.excerpt", before, h("mark", match), after),
      );
      if (isShown) queueMicrotask(() => row.scrollIntoView({ block: "nearest" }));
    },
  );
  /** @param {MouseEvent} event */
  function onclick(event) {
    const key = /** @type {HTMLElement} */ (event.target)
      .closest("[data-result]")
      ?.getAttribute("data-result");
    const found = search(app.run, app.focus.query).find((one) => one.key === key);
    if (found) app.focus.goTo(found, 0);
  }
  const list = view(h("div.results", { onclick }), () => {
    const { query } = app.focus;
    const results = search(app.run, query);
    const needed = seen(() =>
      Math.ceil((results.findIndex(({ key }) => key === app.focus.match?.result) + 1) / PAGE),
    );
    const limit = Math.max(asked.limit, needed * PAGE);
    const more = () => ((asked.limit = limit + PAGE * 5), app.host.redraw());
    return [
      rows(results.slice(0, limit)),
      results.length > limit && link(`Show more (${counted(results.length - limit, "place")})`, more),
    ];
  });
  return h(
    "div.found",
    view(h("div.row.tally", { role: "status" }), () => tally(app)),
    list,
  );
}

/** @param {Controller} app */
function tally(app) {
  const { query, match } = app.focus;
  if (!query) return [];
  const results = search(app.run, query);
  const lacking = seen(() => foldedItems(app.run).length);
  if (lacking) unseen(() => needWhole(app, foldedItems(app.run)));
  const isPartial = lacking > 0 || Boolean(app.state.loading);
  if (!results.length) return empty(isPartial ? "Searching…" : "That text is nowhere in this run.");
  const sum = (/** @type {Found[]} */ some) => some.reduce((total, { count }) => total + count, 0);
  const index = results.findIndex(({ key }) => key === match?.result);
  const shown = match && index >= 0 ? `${sum(results.slice(0, index)) + match.nth + 1} of ` : "";
  const total = `${sum(results).toLocaleString("en")} ${sum(results) === 1 ? "match" : "matches"}`;
  return [
    h("span.muted", `${shown}${total} in ${counted(results.length, "place")}${isPartial ? ", so far" : ""}`),
    link("Previous", () => app.focus.next(-1), { class: "link apart", title: "Shift+Enter" }),
    link("Next", () => app.focus.next(1), { title: "Enter" }),
  ];
}
