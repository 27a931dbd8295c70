// Above the list: the search, the filters, the places, and the menu that opens something else.

import { button, fill, h, set } from "../dom.js";

/** @import { Opener, Wanted } from "./protocol.js" */
/** @import { ListState } from "./state.js" */

const TYPING_MS = 120;
const SHORT_TYPING_MS = 700; // the index has no text of under three characters, so that takes long to look for
const STATUSES = {
  ok: "Finished",
  error: "Failed",
  cut_off: "Cut off",
  waiting: "Waiting",
  running: "Running",
};
/** @type {[Opener, string][]} */
const OPENERS = [
  ["database", "A database"],
  ["server", "An Agent Server"],
  ["recording", "A recording"],
  ["messages", "A message history to check"],
];

/** @param {ListState} list @param {() => void} toRows moves the focus there */
export function filters(list, toRows) {
  let typing = 0;
  let drawnGraphs = "";
  let drawnPlaces = "";

  async function searchNow() {
    clearTimeout(typing);
    if (search.value.trim() !== list.wanted.search || list.isLoading)
      await list.want({ search: search.value.trim() });
  }

  function oninput() {
    clearTimeout(typing);
    typing = setTimeout(searchNow, /^.{1,2}$/u.test(search.value.trim()) ? SHORT_TYPING_MS : TYPING_MS);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (!["Enter", "ArrowDown"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    searchNow().then(toRows);
  }

  const search = h("input", {
    type: "search",
    "aria-label": "Search runs",
    placeholder: "Search any text of a run, or a thread id",
    spellcheck: "false",
    oninput,
    onkeydown,
  });
  const faulty = button("Faulty", () => list.want({ faulty: !list.wanted.faulty }), {
    title: "A turn failed or was cut off, or a finding is a fault",
  });
  const status = h(
    "select",
    { "aria-label": "Status", onchange: () => list.want({ status: status.value || null }) },
    Object.entries({ "": "Any status", ...STATUSES }).map(([value, label]) => h("option", { value }, label)),
  );
  const graph = h("select", { "aria-label": "Runs of", onchange: () => list.want({ graph: graph.value }) });
  const places = h("div.row.places", { role: "group", "aria-label": "Places" });
  const element = h("div.filters", h("div.row", search, faulty, status, graph, openMenu(list)), places);

  /** @param {Wanted["place"]} id @param {string} name @param {string} title */
  const place = (id, name, title) =>
    button(name, () => list.want({ place: id, graph: "" }), { title, "data-place": id });

  function update() {
    const { wanted, server } = list;
    set(faulty, { "aria-pressed": String(wanted.faulty) });
    // Each is rebuilt only if it differs, since that would close an open list and drop the focus.
    const graphs = [...new Set(["", ...(list.listing?.page.graphs ?? []), wanted.graph])];
    if (drawnGraphs !== (drawnGraphs = JSON.stringify(graphs)))
      fill(
        graph,
        graphs.map((value) => h("option", { value }, value || "Any graph")),
      );
    if (graph.value !== wanted.graph) graph.value = wanted.graph;
    set(graph, { hidden: graphs.length < 3 && !wanted.graph });
    const known = server.host.data.places;
    if (drawnPlaces !== (drawnPlaces = JSON.stringify(known)))
      fill(
        places,
        place("", "All", "Every place in one list"),
        known.map(({ id, name, label }, index) => {
          const close = () => server.act({ do: "close", place: id });
          return h(
            "span.place",
            place(id, name, label),
            index > 0 && button("×", close, { "aria-label": `Close ${name}` }),
          );
        }),
      );
    set(places, { hidden: known.length < 2 });
    for (const one of places.querySelectorAll("[data-place]"))
      set(one, { "aria-pressed": String(one.dataset.place === wanted.place) });
  }

  return { element, update, focus: () => search.focus({ preventScroll: true }) };
}

/** @param {ListState} list */
function openMenu(list) {
  /** @param {Opener} opener */
  function choose(opener) {
    menu.hidePopover();
    list.server.act({ do: "opener", opener });
  }
  /** @param {ToggleEvent} event */
  function onbeforetoggle(event) {
    const { bottom, right } = opening.getBoundingClientRect();
    if (event.newState === "open") menu.style.inset = `${bottom + 4}px ${innerWidth - right}px auto auto`;
  }
  const choices = OPENERS.map(([opener, label]) => button(label, () => choose(opener)));
  const menu = h("div.openers", { popover: "auto", id: "openers", onbeforetoggle }, choices);
  const opening = h("button", { type: "button", popovertarget: "openers" }, "Open…");
  return [opening, menu];
}
