// The mouse on the diagram. Nodes have no positions to tend, so dragging one draws an edge.

import { set, svg } from "../dom.js";
import { END, keyOf, START } from "./protocol.js";
import { scrollToward } from "./steady.js";
import { store } from "./store.js";
import { find, middleOf, partAt } from "./surface.js";

/** @import { Actions } from "./actions.js" */
/** @import { Point } from "./menu.js" */
/** @import { Part } from "./protocol.js" */
/** @import { Surface } from "./surface.js" */

const DRAG_PIXELS = 5;
const DEBUGGERS_OWN = ".gutter, .expand";

const nothing = () => {};
/** @param {MouseEvent} event */
const pointOf = (event) => ({ x: event.clientX, y: event.clientY });

/**
 * Follows a pointer until it is let go. Escape gives the drag up.
 * @param {Surface} surface
 * @param {PointerEvent} down
 * @param {object} drag
 * @param {(part: Part) => boolean} drag.takes whether it can be dropped there
 * @param {(to: Point) => void} [drag.moved]
 * @param {(part: Part | null, at: Point) => void} [drag.dropped] on a part, or on an empty place
 * @param {() => void} [drag.ended]
 * @param {() => void} [drag.clicked] it was let go without having moved
 */
export function follow(surface, down, drag) {
  const { takes, moved = nothing, dropped = nothing, ended = nothing, clicked = nothing } = drag;
  const scrolls = "dropped" in drag;
  const root = /** @type {ShadowRoot} */ (surface.element.getRootNode());
  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  let dragging = false;
  let frame = 0;
  /** @type {Element | undefined} */
  let lit;

  /** @param {Point} at */
  function under({ x, y }) {
    const element = root.elementFromPoint(x, y);
    const part = partAt(surface, element);
    if (part && takes(part)) return { part, inside: true };
    // A node that does not take it is no empty place either.
    return { part: null, inside: surface.viewport.contains(element) && !element?.closest(".node, .cluster") };
  }

  /** @param {Part | null} part */
  function light(part) {
    lit?.removeAttribute("data-drop");
    lit = find(surface, part)?.element;
    lit?.setAttribute("data-drop", "");
  }

  function stop() {
    listening.abort();
    cancelAnimationFrame(frame);
    light(null);
    set(surface.element, { "data-dragging": false });
    ended();
  }

  /** @param {PointerEvent} event */
  function onMove(event) {
    dragging ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > DRAG_PIXELS;
    if (!dragging) return;
    set(surface.element, { "data-dragging": true });
    dragTo(pointOf(event));
  }

  /** @param {Point} at */
  function dragTo(at) {
    light(under(at).part);
    moved(at);
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => scrolls && scrollToward(surface, at) && dragTo(at));
  }

  /** @param {PointerEvent} event */
  function onUp(event) {
    const { part, inside } = under(pointOf(event));
    stop();
    if (!dragging) clicked();
    else if (inside) dropped(part, pointOf(event));
  }

  addEventListener("pointermove", onMove, options);
  addEventListener("pointerup", onUp, options);
  addEventListener("pointercancel", stop, options);
  addEventListener("keydown", (event) => event.key === "Escape" && stop(), options);
}

/**
 * @param {Surface} surface
 * @param {Actions} actions
 * @param {AbortSignal} signal
 */
export function listenToPointer(surface, actions, signal) {
  const { viewport } = surface;
  /** @param {Event} event */
  const isIn = (event, /** @type {string} */ selector) =>
    Boolean(/** @type {Element} */ (event.target).closest(selector));
  /** @param {Event} event */
  const partOf = (event) => (isIn(event, DEBUGGERS_OWN) ? null : partAt(surface, event.target));

  /** @param {PointerEvent} event */
  function onDown(event) {
    const part = partOf(event);
    if (event.button !== 0 || (!part && isIn(event, ".node"))) return;
    viewport.focus({ preventScroll: true }); // a field that is left is sent first
    if (!part) {
      follow(surface, event, { takes: () => false, clicked: () => store.selected && store.select(null) });
      return;
    }
    event.stopPropagation(); // or the view would pan
    const source = "node" in part ? part.node : part.source;
    const isOnPlus = isIn(event, ".insert"); // once handled, an event forgets a target in a shadow root
    const line = svg("line");
    const band = svg("svg", { class: "band" }, line);
    let left = false; // an edge from a node to itself takes a drag that leaves it and comes back
    follow(surface, event, {
      takes: (other) => "node" in other && other.node !== START && source !== END,
      moved(to) {
        const [from, frame] = [middleOf(surface, { node: source }), surface.element.getBoundingClientRect()];
        set(line, { x1: from.x - frame.x, y1: from.y - frame.y, x2: to.x - frame.x, y2: to.y - frame.y });
        if (source !== END && !band.isConnected) surface.element.append(band);
        left ||= !find(surface, { node: source })?.element.hasAttribute("data-drop");
      },
      ended: () => band.remove(),
      clicked() {
        if (keyOf(part) !== keyOf(store.selected)) store.select(part);
        if (isOnPlus) actions.add(part, { at: pointOf(event) });
      },
      dropped(other, at) {
        const target = other && "node" in other ? other.node : null;
        if (source === END || !left) store.select(part);
        else if (!("node" in part)) target && actions.redirect(part, target);
        else if (target) actions.connect(source, target, at);
        else actions.add(part, { at, branch: true });
      },
    });
  }

  /** @param {MouseEvent} event */
  function onDoubleClick(event) {
    const part = partOf(event);
    if (part && "node" in part) actions.rename(part.node);
    else if (part) store.settled.then(() => store.focus("form"));
    else if (!isIn(event, ".node")) actions.add(null, { at: pointOf(event) });
  }

  /** @param {MouseEvent} event */
  async function onMenu(event) {
    event.preventDefault();
    const byKey = event.button !== 2;
    const part = byKey ? store.selected : partOf(event);
    await store.select(part);
    actions.menu(part, byKey ? middleOf(surface, part) : pointOf(event));
  }

  const options = { capture: true, signal };
  viewport.addEventListener("pointerdown", onDown, options);
  // The debugger would open its Node tab, and hide the run that the user is watching.
  viewport.addEventListener("click", (event) => partOf(event) && event.stopPropagation(), options);
  viewport.addEventListener("dblclick", onDoubleClick, options);
  viewport.addEventListener("contextmenu", onMenu, options);
}
