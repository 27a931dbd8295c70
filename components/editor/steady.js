// Keeps the diagram steady. Graphviz lays each edit out anew, and the eye must be able to follow.

import { END, START } from "./protocol.js";

/** @import { Point } from "./menu.js" */
/** @import { DrawnNode, Surface } from "./surface.js" */

const LARGEST = 1.25;
const SMALLEST = 0.6; // below this the labels are too small, so the view shows a part
const READABLE = 0.9;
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
 * A drawing that fits hangs from the top. Of a larger one, or in a view that the user chose, the node nearest
 * to the middle stays where it was.
 * @param {Surface} surface
 * @param {Map<string, Point>} before
 */
export function place(surface, before) {
  const { view, extent, size, chosen } = surface.now();
  const fitting = Math.min(LARGEST, size.width / extent.width, size.height / extent.height);
  const now = placesOn(surface);
  const offCentre = (/** @type {Point} */ { x, y }) => Math.hypot(x - size.width / 2, y - size.height / 2);
  const [anchor] = [...before]
    .filter(([id]) => now.has(id) && id !== START && id !== END)
    .sort(([, a], [, b]) => offCentre(a) - offCentre(b));
  const is = anchor && now.get(anchor[0]);
  if (chosen === "whole" || (fitting >= SMALLEST && !(is && chosen === "own"))) {
    surface.move({ scale: fitting, x: (size.width - extent.width * fitting) / 2, y: 0 });
  } else if (is) {
    surface.move({ x: view.x + anchor[1].x - is.x, y: view.y + anchor[1].y - is.y });
  } else {
    surface.move({ scale: READABLE, x: 0, y: 0 });
    surface.move({ x: size.width / 2 - (placesOn(surface).get(START)?.x ?? 0) });
  }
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
