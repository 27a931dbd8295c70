// Calls: the whole run as a tree, or what a search finds in it, or the story of a text.

import { button, h, set, view } from "../dom.js";
import { seen, watch } from "../views.js";
import { callTree } from "./list.js";
import { resultList, searchField } from "./results.js";
import { prepareToFollow, storyList } from "./story.js";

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
    const [tree, results, story] = [callTree(app), resultList(app), storyList(app)];
    const found = view("div", () => seen(() => (app.focus.followed ? story : app.focus.query && results)));
    return watch(h("div.lists", tree, found), () => {
      const isSearching = seen(() => Boolean(app.focus.query));
      set(tree, { "data-away": isSearching, inert: isSearching });
    });
  });
  const follow = button("Follow", () => app.focus.follow(app.focus.query), {
    title: "Where this text came from, where it was carried and where it was lost (Alt+Enter)",
  });
  const canFollow = () => seen(() => app.live && Boolean(app.focus.query.trim()) && !app.focus.followed);
  watch(follow, () => set(follow, { hidden: !canFollow() }));
  field.addEventListener("focus", () => prepareToFollow(app));
  field.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && event.altKey && canFollow()) follow.click();
  });
  watch(option, () => {
    whole.checked = app.focus.whole;
    set(option, { hidden: seen(() => Boolean(app.focus.query)) });
  });
  const element = h(
    "section.calls",
    { "aria-label": "Calls" },
    h("div.bar", h("b", "Calls"), field, follow, option, closer),
    body,
  );
  return { element, field };
}
