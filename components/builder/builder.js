// Makes the debugger's diagram an editor, for as long as it shows a design of the graph builder.

import { button, h, refill, set } from "../dom.js";
import { Actions } from "./actions.js";
import { listenToKeyboard } from "./keyboard.js";
import { mark } from "./marks.js";
import { palette } from "./palette.js";
import { listenToPointer } from "./pointer.js";
import { keyOf } from "./protocol.js";
import { glide, place, placesOn } from "./steady.js";
import { store } from "./store.js";
import { find } from "./surface.js";

/** @import { Controller } from "../controller.js" */
/** @import { Point } from "./menu.js" */
/** @import { View } from "./protocol.js" */
/** @import { Surface } from "./surface.js" */

const KEYS =
  "Arrow keys select. A adds a node, N a branch and E an edge. Enter configures, F2 renames, Delete deletes, / finds.";

export class Editor {
  #listening = new AbortController();
  #problems = h("section.problems", { "aria-label": "Problems" });
  #refusal = h("div.refusal", { role: "alert" });
  #tip = h("p.tip", "Click Agent or Model above to add a node, or drag one onto the arrow.");
  /** @type {string | null} */
  #revealed = null;
  #palette;

  /**
   * @param {Controller} app
   * @param {Surface} surface
   */
  constructor(app, surface) {
    this.app = app;
    this.surface = surface;
    const { signal } = this.#listening;
    const actions = new Actions(surface);
    this.#palette = palette(surface, actions, () => app.host.element.toggleAttribute("data-wide"));
    store.addEventListener("renamed", (event) => this.#rename(/** @type {CustomEvent} */ (event).detail), {
      signal,
    });
    store.addEventListener("change", () => this.#update(), { signal });
    store.addEventListener(
      "focus",
      (event) => /** @type {CustomEvent} */ (event).detail === "diagram" && surface.viewport.focus(),
      { signal },
    );
    listenToPointer(surface, actions, signal);
    listenToKeyboard(surface, actions, signal);
    surface.element.prepend(this.#palette.element);
    surface.element.append(this.#tip, this.#refusal);
    app.host.element.querySelector(".split")?.append(this.#problems); // a draft shows it in place of the inspector
    this.#dress(true);
  }

  remove() {
    this.#listening.abort();
    for (const part of [this.#palette.element, this.#tip, this.#refusal, this.#problems]) part.remove();
    this.#dress(false);
    set(this.app.host.element, { "data-draft": false, "data-wide": false, "data-edits": null });
  }

  /** Where the nodes are, for `place` to compare with. */
  places() {
    return placesOn(this.surface);
  }

  /** @param {Map<string, Point>} [before] where the last drawing's nodes were, if this one is new */
  place(before) {
    const part = store.view?.selected;
    place(
      this.surface,
      before ?? this.places(),
      part ? ("node" in part ? part.node : part.source) : undefined,
    );
    this.#revealed = null;
    this.#update();
    if (before) glide(this.surface, before);
  }

  /** @param {Record<string, string>} renamed an agent that was opened up stays so under its new name */
  #rename(renamed) {
    for (const [old, name] of Object.entries(renamed))
      if (this.app.expanded.delete(old)) this.app.expanded.add(name);
  }

  /** @param {boolean} on */
  #dress(on) {
    set(this.app.host.element, { "data-editing": on });
    set(this.surface.viewport, {
      tabindex: on && 0,
      role: on && "application",
      "aria-label": on && "Diagram",
      "aria-description": on && KEYS,
    });
  }

  #update() {
    const { view, selected, refusal, pending } = store;
    if (!view) return;
    mark(this.surface, view, selected);
    this.#palette.update(view);
    set(this.app.host.element, {
      "data-draft": Boolean(view.draft),
      "data-edits": view.revision,
      "aria-busy": pending > 0 && "true",
    });
    set(this.#tip, { hidden: view.nodes.length > 2 });
    refill(this.#refusal, refusal, () => refusal);
    refill(this.#problems, [view.problems, view.failure, view.can_retry], () => problemList(view));
    this.#follow();
  }

  /** Bring a new selection into view, and let the debugger's Node tab show it. */
  #follow() {
    const part = store.selected;
    const node = part && find(this.surface, "node" in part ? part : { node: part.target })?.node;
    if (keyOf(part) === this.#revealed || !this.surface.now().size.width) return;
    this.#revealed = node ? keyOf(part) : null;
    if (!node) return;
    if (!("node" in part) && this.surface.viewport.matches(":hover")) return; // it was clicked, so it shows
    this.surface.reveal(node);
    if (!("node" in part) || node.terminal || this.app.node === node) return;
    this.app.node = node;
    if (this.app.pane === "Node") queueMicrotask(this.app.host.redraw);
  }
}

/** @param {View} view */
function problemList({ problems, failure, can_retry: canRetry }) {
  return [
    h("h3", failure ? "This design could not be built" : "To finish"),
    failure && h("pre.bad", { role: "alert" }, failure),
    h(
      "ul",
      problems.map(({ place, text, part }) =>
        h(
          "li",
          button([h("b", place), h("span", text)], () => store.select(part).then(() => store.focus("form"))),
        ),
      ),
    ),
    canRetry && button("Try again", () => store.send({ do: "build" })),
    h("p.muted", "This is your drawing, and not a compiled graph. It is kept as it is."),
  ];
}
