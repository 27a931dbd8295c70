// The keyboard on the diagram. It hears a key before the debugger does, and uses none of its letters.

import { keyOf, START } from "./protocol.js";
import { placesOn } from "./steady.js";
import { store } from "./store.js";
import { partsOf } from "./surface.js";
import { holdKeysDuringEdits, TYPED_IN } from "./typeahead.js";

/** @import { Actions } from "./actions.js" */
/** @import { Part } from "./protocol.js" */
/** @import { Surface } from "./surface.js" */

/**
 * @param {Surface} surface
 * @param {Actions} actions
 * @param {AbortSignal} signal
 */
export function listenToKeyboard(surface, actions, signal) {
  /** @param {KeyboardEvent} event */
  function actionFor(event) {
    const target = /** @type {Element} */ (event.composedPath()[0]);
    const key = event.key.length === 1 ? event.key.toUpperCase() : event.key.replace("Backspace", "Delete");
    if (event.altKey || !surface.element.checkVisibility()) return null;
    if (event.ctrlKey || event.metaKey) {
      // A field undoes its own typing, until that has been sent.
      if (target.closest(TYPED_IN) && !target.matches("select, [data-sent]")) return null;
      if (key === "Z" && !event.shiftKey) return () => store.send({ do: "undo" });
      return key === "Z" || key === "Y" ? () => store.send({ do: "redo" }) : null;
    }
    if (target !== surface.viewport) return null;
    if (key.startsWith("Arrow")) return () => store.select(neighbour(surface, store.selected, key));
    if (key === "Home") return () => store.select({ node: START });
    if (key === "Escape") return () => store.select(null);
    if (key === "/") return () => actions.findNode();
    return event.repeat ? null : actions.offered(store.selected).find((one) => one.key === key)?.act;
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const act = actionFor(event);
    if (!act) return;
    event.preventDefault();
    if (event.key !== "Escape") event.stopPropagation(); // which also ends a drag
    act();
  }

  holdKeysDuringEdits(surface.viewport, signal);
  addEventListener("keydown", onKey, { capture: true, signal });
}

/**
 * Down and up follow the edges, from a node to an edge to a node. Left and right go through the edges that
 * leave the same node, or through all nodes in reading order, which reaches those that have no edge.
 * @param {Surface} surface
 * @param {Part | null} part
 * @param {string} key
 * @returns {Part}
 */
function neighbour(surface, part, key) {
  if (!part) return { node: START };
  const places = placesOn(surface);
  const at = (/** @type {string} */ node) => places.get(node) ?? { x: 0, y: 0 };
  const parts = partsOf(surface).map((one) => one.part);
  const arrows = parts
    .flatMap((one) => ("node" in one ? [] : [one]))
    .sort((a, b) => at(a.target).x - at(b.target).x);
  if (key === "ArrowDown")
    return "node" in part ? (arrows.find((one) => one.source === part.node) ?? part) : { node: part.target };
  if (key === "ArrowUp") {
    if (!("node" in part)) return { node: part.source };
    const entering = arrows.filter((one) => one.target === part.node);
    return entering.find((one) => at(one.source).y < at(part.node).y) ?? entering[0] ?? part;
  }
  const row =
    "node" in part
      ? parts
          .flatMap((one) => ("node" in one ? [one] : []))
          .sort((a, b) => Math.round(at(a.node).y - at(b.node).y) || at(a.node).x - at(b.node).x)
      : arrows.filter((one) => one.source === part.source);
  const index = row.findIndex((one) => keyOf(one) === keyOf(part));
  return row.at((index + (key === "ArrowRight" ? 1 : -1)) % row.length) ?? part;
}
