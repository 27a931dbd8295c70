// Lays the list of runs out, and mounts it in Streamlit. Every part is drawn from the state at each change.

import { fill, h, set } from "../dom.js";
import { filters } from "./filters.js";
import { footer } from "./footer.js";
import { Server } from "./server.js";
import { ListState } from "./state.js";
import { table } from "./table.js";

/** @import { Host } from "./server.js" */

/** @type {ReturnType<typeof create> | null} */
let mounted = null;

/** @param {Host} host */
function create(host) {
  // base.css gives its colours and controls to what has the class `properties`.
  const element = h("section.properties.runs", { "aria-label": "List of runs" });
  const list = new ListState(new Server(host), draw, () => !document.hidden && element.checkVisibility());
  const rows = table(list);
  const [top, bottom] = [filters(list, rows.focusFirst), footer(list, element)];
  const [problem, outcome] = [
    h("div.notice.bad", { role: "alert" }),
    h("div.notice.busy", { role: "status" }),
  ];
  const limits = h("p.muted.limits");
  fill(element, top.element, problem, outcome, rows.element, limits, bottom.element);

  function draw() {
    for (const part of [top, rows, bottom]) part.update();
    say(problem, list.problem || list.unread.join("\n"));
    say(outcome, list.outcome.join("\n"));
    say(limits, list.listing?.page.limits.join(" ") ?? "");
  }

  return { element, list, focusSearch: top.focus };
}

/** @param {HTMLElement} element @param {string} text */
function say(element, text) {
  if (element.textContent !== text) fill(element, h("span", text));
  set(element, { hidden: !text });
}

/**
 * Streamlit calls this again whenever the data changes, and each time that the tab is opened.
 * @param {Host} host
 */
export function mount(host) {
  const { element, list, focusSearch } = (mounted ??= create(host));
  const [before, now] = [list.server.host, host].map(({ data }) => data.places.map((place) => place.id));
  const added = now.find((id) => !before.includes(id));
  list.server.host = host;
  list.keepSelected((run) => now.includes(run.place));
  const arrives = element.parentNode !== host.parentElement;
  if (arrives) host.parentElement.append(element);
  // Whoever moves along the tabs by keyboard keeps the focus.
  if (arrives && !document.activeElement?.matches(":focus-visible")) focusSearch();
  if (added || before.length !== now.length) list.want({ place: added ?? "", graph: "" });
  else if (arrives) list.read();
}
