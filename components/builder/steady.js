// Keeps the diagram steady. Graphviz lays each edit out anew, and the eye must be able to follow.

import { END, START } from "./protocol.js";

/** @import { Point } from "./menu.js" */
/** @import { DrawnNode, Surface } from "./surface.js" */

const LARGEST = 1.25;
const SMALLEST = 0.6; // below this the labels are too small, so the view shows a part
const READABLE = 0.9;
const RIM = 20;
const SCROLL = 10; // pixels a frame
const GLIDE = { duration: 180, easing: "ease-out" };

/**
 * Where each node is in the viewport.
 * @param {Surface} surface
 * @returns {Map<string, Point>}
 */
export function placesOn(surface) {
  const { drawn, view, extent } = surface.now();
  /** @param {DrawnNode} node */
  const place = ({ box }) => ({
    x: view.x + (box.x + box.width / 2 + extent.left) * view.scale,
    y: view.y + (box.y + box.height / 2 + extent.top) * view.scale,
  });
  return new Map(drawn.nodes.map((node) => [node.id, place(node)]));
}

/**
 * The node that is to stay where it was: of those in view, the nearest above the edit, or else to the middle.
 * @param {Surface} surface
 * @param {Map<string, Point>} before
 * @param {string} [edited]
 */
function anchorOf(surface, before, edited = "") {
  const { size, view } = surface.now();
  const now = placesOn(surface);
  const kept = [...before].filter(([id]) => now.has(id) && id !== START && id !== END);
  const shown = kept.filter(([, { x, y }]) => x > 0 && x < size.width && y > 0 && y < size.height);
  const edit = shown.length > 0 && now.get(edited);
  /** @param {[string, Point]} node */
  const distance = ([id, was]) => {
    const is = now.get(id) ?? was;
    return edit
      ? Math.hypot(is.x - edit.x, is.y - edit.y + 20 * view.scale)
      : Math.hypot(was.x - size.width / 2, was.y - size.height / 2);
  };
  return (edit ? shown : kept).sort((a, b) => distance(a) - distance(b)).at(0);
}

/**
 * A drawing that fits hangs from the top. In a larger one, or in a view that the user chose, one node stays.
 * @param {Surface} surface
 * @param {Map<string, Point>} before
 * @param {string} [edited] a node
 */
export function place(surface, before, edited) {
  const { view, extent, size, chosen } = surface.now();
  const fitting = Math.min(LARGEST, size.width / extent.width, size.height / extent.height);
  const anchor = anchorOf(surface, before, edited);
  const is = anchor && placesOn(surface).get(anchor[0]);
  if (chosen === "whole" || (fitting >= SMALLEST && !(is && chosen === "own"))) {
    surface.move({ scale: fitting, x: (size.width - extent.width * fitting) / 2, y: 0 });
  } else if (anchor && is) {
    surface.move({ x: view.x + anchor[1].x - is.x, y: view.y + anchor[1].y - is.y });
  } else {
    surface.move({ scale: READABLE, x: 0, y: 0 });
    surface.move({ x: size.width / 2 - (placesOn(surface).get(START)?.x ?? 0) });
  }
}

/**
 * Put a node in the middle, large enough to read, unless all can be read as it is.
 * @param {Surface} surface
 * @param {string} node
 */
export function zoomTo(surface, node) {
  const { view, size } = surface.now();
  if (view.scale >= SMALLEST) return;
  surface.zoom(READABLE / view.scale, 0, 0);
  const [at, { x, y }] = [placesOn(surface).get(node), surface.now().view];
  if (at) surface.move({ x: x + size.width / 2 - at.x, y: y + size.height / 2 - at.y });
}

/**
 * While something is dragged to the rim, the view moves on to what lies beyond it.
 * @param {Surface} surface
 * @param {Point} pointer in the window
 * @returns {boolean} whether it moved
 */
export function scrollToward(surface, pointer) {
  const { view, extent, size } = surface.now();
  const frame = surface.viewport.getBoundingClientRect();
  /** @type {(at: number, room: number, offset: number, length: number) => number} */
  const step = (at, room, offset, length) =>
    at < RIM && offset < 0 ? SCROLL : at > room - RIM && offset + length * view.scale > room ? -SCROLL : 0;
  const x = step(pointer.x - frame.x, size.width, view.x, extent.width);
  const y = step(pointer.y - frame.y, size.height, view.y, extent.height);
  if (x || y) surface.move({ x: view.x + x, y: view.y + y });
  return Boolean(x || y);
}

/**
 * Nodes glide from where they were, and the edges fade in after them.
 * @param {Surface} surface
 * @param {Map<string, Point>} before
 */
export function glide(surface, before) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  const { drawn, view } = surface.now();
  const now = placesOn(surface);
  let moved = false;
  for (const { id, element } of drawn.nodes) {
    const [was, is] = [before.get(id), now.get(id)];
    if (!was || !is || Math.hypot(was.x - is.x, was.y - is.y) < 2) continue;
    const from = `${(was.x - is.x) / view.scale}px ${(was.y - is.y) / view.scale}px`;
    element.animate({ translate: [from, "0 0"] }, GLIDE);
    moved = true;
  }
  if (moved) for (const { element } of drawn.edges) element.animate({ opacity: [0.15, 0.3, 1] }, GLIDE);
}
