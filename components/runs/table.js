// The rows, under headings that sort them.

import { button, fill, h, set } from "../dom.js";
import { AMOUNTS, runRow } from "./row.js";
import { keyOf } from "./state.js";

/** @import { RunRow } from "./protocol.js" */
/** @import { ListState } from "./state.js" */

const NO_RUNS = "No runs here yet. Step one on the Debug tab, or start your program with loopscope exec.";

/** @param {ListState} list */
export function table(list) {
  /** @type {Map<string, ReturnType<typeof runRow>>} */
  let views = new Map();
  let lastTicked = "";
  let scrolledIn = "";

  /** @param {RunRow} row @param {boolean} atFailure */
  function open(row, atFailure) {
    const find = row.excerpt && !atFailure ? list.answered.search : "";
    list.server.act({ do: "open", run: { place: row.place, id: row.id }, at_failure: atFailure, find });
  }

  /** @param {RunRow} row @param {boolean} on @param {boolean} asRange */
  function select(row, on, asRange) {
    const ends = [keyOf(row), lastTicked].map((key) => list.rows.map(keyOf).indexOf(key));
    lastTicked = keyOf(row);
    list.select(
      asRange && ends[1] >= 0 ? list.rows.slice(Math.min(...ends), Math.max(...ends) + 1) : [row],
      on,
    );
  }

  /** To the same control of the next row. @param {KeyboardEvent} event */
  function onkeydown(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const row = target.closest(".run");
    const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    /** @type {HTMLElement | undefined} */ (
      next?.querySelector(target.matches("input") ? "input" : ".title")
    )?.focus();
  }

  /** @param {string} name @param {unknown} content */
  const heading = (name, content) => h(`div.${name}`, { role: "columnheader" }, content);
  const all = h("input", {
    type: "checkbox",
    "aria-label": "Select this page",
    onclick: () => list.select(list.rows, all.checked),
  });
  const sorting = AMOUNTS.map(([name, label]) =>
    heading(
      `amount.${name}`,
      button(label, () => list.sortBy(name)),
    ),
  );
  const fixed = [
    heading("state", "Status"),
    heading("said", "Latest input and answer"),
    heading("thread", "Thread"),
  ];
  const body = h("div", { role: "rowgroup", onkeydown });
  const rows = h(
    "div",
    { role: "table", "aria-label": "Runs" },
    h("div.headings", { role: "row" }, heading("tick", h("label", all)), fixed, sorting),
    body,
  );
  const nothing = h("p.empty");
  const element = h("div.scroller", rows, nothing);

  function update() {
    const { places, open_run: openRun } = list.server.host.data;
    const isMixed = places.length > 1 && !list.answered.place;
    const old = views;
    views = new Map();
    for (const row of list.rows) {
      const view = old.get(keyOf(row)) ?? runRow({ open, select });
      view.update({
        row,
        isSelected: list.selected.has(keyOf(row)),
        isOpen: row.place === openRun?.[0] && row.id === openRun[1],
        place: (isMixed && places.find((place) => place.id === row.place)?.name) || "",
      });
      views.set(keyOf(row), view);
    }
    const focused = body.querySelector(":focus"); // a row that moves up loses it
    fill(
      body,
      [...views.values()].map((view) => view.element),
    );
    focused?.focus({ preventScroll: true });
    const ticks = list.rows.filter((row) => list.selected.has(keyOf(row))).length;
    Object.assign(all, { checked: ticks > 0 && ticks === views.size, indeterminate: ticks % views.size > 0 });
    const way = list.wanted.ascending ? "ascending" : "descending";
    AMOUNTS.forEach(([name], index) =>
      set(sorting[index], { "aria-sort": name === list.wanted.order && way }),
    );
    set(rows, { "aria-busy": String(list.isLoading) });
    set(nothing, { hidden: views.size > 0 || !list.listing || list.unread.length > 0 });
    fill(
      nothing,
      list.isFiltered ? "No run matches." : list.listing?.stored_in ? NO_RUNS : "No threads here.",
    );
    const shown = JSON.stringify([list.answered, list.listing?.page.number]);
    if (scrolledIn !== (scrolledIn = shown)) element.scrollTop = 0;
  }

  return { element, update, focusFirst: () => body.querySelector(".title")?.focus() };
}
