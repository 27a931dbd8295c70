// The debugger's diagram as the editor sees it: its parts, and where they are on the screen.

import { svg } from "../dom.js";
import { keyOf } from "./protocol.js";

/** @import { Point } from "./menu.js" */
/** @import { Part } from "./protocol.js" */
/**
 * @typedef {{id: string, name: string, scope: string, terminal: boolean, element: SVGGElement,
 *   box: {x: number, y: number, width: number, height: number}}} DrawnNode
 * @typedef {{id: string, element: SVGGElement}} DrawnEdge
 * @typedef {object} Surface what graph.js lends
 * @property {HTMLElement} element
 * @property {HTMLElement} viewport
 * @property {() => {drawn: {nodes: DrawnNode[], edges: DrawnEdge[]}, view: Point & {scale: number},
 *   extent: {width: number, height: number, left: number, top: number},
 *   size: {width: number, height: number}, chosen: string | null}} now
 * @property {(to: Partial<Point & {scale: number}>) => void} move
 * @property {(factor: number, x: number, y: number) => void} zoom
 * @property {(node: DrawnNode) => void} reveal
 */

/**
 * The design's own parts. Those inside an opened subgraph are only the debugger's.
 * @param {Surface} surface
 * @returns {{part: Part, element: SVGGElement, node?: DrawnNode}[]}
 */
export function partsOf(surface) {
  const { nodes, edges } = surface.now().drawn;
  const own = new Set(nodes.filter((node) => !node.scope).map((node) => node.id));
  return [
    ...nodes
      .filter((node) => !node.scope)
      .map((node) => ({ part: { node: node.id }, element: node.element, node })),
    ...edges.flatMap(({ element }) => {
      const { source = "", target = "" } = element.dataset;
      return own.has(source) && own.has(target) ? [{ part: { source, target }, element }] : [];
    }),
  ];
}

/**
 * @param {Surface} surface
 * @param {Part | null} part
 */
export const find = (surface, part) => partsOf(surface).find((one) => keyOf(one.part) === keyOf(part));

/**
 * @param {Surface} surface
 * @param {EventTarget | null} target
 */
export function partAt(surface, target) {
  const element = target instanceof Element && target.closest(".node, .edge");
  return partsOf(surface).find((one) => one.element === element)?.part ?? null;
}

/**
 * A point along an edge, in the picture's own units.
 * @param {SVGGElement} edge
 */
export function along(edge, share = 0.5) {
  // A copy is measured. Measuring the one in the page would lay the page out again for each edge.
  const path = svg("path", { d: edge.querySelector("path")?.getAttribute("d") });
  return path.getPointAtLength(path.getTotalLength() * share);
}

/**
 * The middle of a part in the window, or of the diagram if there is no such part.
 * @param {Surface} surface
 * @param {Part | null} part
 * @returns {Point}
 */
export function middleOf(surface, part) {
  const shape = find(surface, part)?.element.querySelector(":scope > :is(path, ellipse)") ?? surface.viewport;
  const { x, y, width, height } = shape.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}
