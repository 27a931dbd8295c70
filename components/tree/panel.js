// Calls: the whole run as a tree, or what a search finds in it.

import { h, set, view } from "../dom.js";
import { seen, watch } from "../views.js";
import { callTree } from "./list.js";
import { resultList, searchField } from "./results.js";

/** @import { Controller } from "../controller.js" */

/**
 * @param {Controller} app
 * @param {HTMLElement} closer the button that closes this panel
 */
export function callsPanel(app, closer) {
  const field = searchField(app);
  const onchange = () => ((app.focus.whole = whole.checked), app.host.redraw());
  const whole = h("input", { type: "checkbox", onchange });
  const title = "Also show middleware that changed nothing, and each node that only makes one call";
  const option = h("label", { title }, whole, "Every span");
  const body = view("div.body-of-calls", () => {
    void app.run; // each run has lists of its own
    const [tree, results] = [callTree(app), resultList(app)];
    return watch(h("div.lists", tree, results), () => {
      const isSearching = seen(() => Boolean(app.focus.query));
      set(tree, { "data-away": isSearching, inert: isSearching });
      set(results, { hidden: !isSearching });
    });
  });
  watch(option, () => {
    whole.checked = app.focus.whole;
    set(option, { hidden: seen(() => Boolean(app.focus.query)) });
  });
  const element = h(
    "section.calls",
    { "aria-label": "Calls" },
    h("div.bar", h("b", "Calls"), field, option, closer),
    body,
  );
  return { element, field };
}
