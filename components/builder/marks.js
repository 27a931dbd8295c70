// What the editor adds to the diagram: icons, handles, problems and the selection.

import { nodeName, refill, set, svg } from "../dom.js";
import { icon } from "./icons.js";
import { END, keyOf, levelOf } from "./protocol.js";
import { along, partsOf } from "./surface.js";

/** @import { Point } from "./menu.js" */
/** @import { Part, Problem, View } from "./protocol.js" */
/** @import { DrawnNode, Surface } from "./surface.js" */

/** @param {Part} part */
export const titleOf = (part) =>
  "node" in part
    ? `Node ${nodeName(part.node)}`
    : `Edge ${nodeName(part.source)} to ${nodeName(part.target)}`;

/**
 * @param {Surface} surface
 * @param {View} view
 * @param {Part | null} selected
 */
export function mark(surface, view, selected) {
  const nodes = new Map(view.nodes.map((node) => [node.name, node]));
  const arrows = new Map(view.arrows.map((arrow) => [keyOf(arrow), arrow]));
  set(surface.viewport, { "aria-activedescendant": null });
  for (const { part, element, node } of partsOf(surface)) {
    const known = node && nodes.get(node.id);
    const problems = (node ? known : arrows.get(keyOf(part)))?.problems ?? [];
    const chosen = keyOf(part) === keyOf(selected);
    if (node && !element.querySelector(".ring")) element.prepend(ring(node)); // under the debugger's tags
    const marks = element.querySelector(".marks") ?? element.appendChild(svg("g", { class: "marks" }));
    refill(marks, [known?.type, known?.traits, problems], () =>
      node ? nodeMarks(node, known?.type ?? "", known?.traits ?? [], problems) : edgeMarks(element, problems),
    );
    // The viewport keeps the focus, because each edit replaces every element in it.
    set(element, {
      tabindex: null,
      role: "button",
      "aria-label": titleOf(part),
      "aria-description": problems.map(({ text }) => text).join(" ") || null,
      "data-type": known?.type,
      "data-chosen": chosen,
      "data-problem": levelOf(problems),
    });
    if (chosen) set(surface.viewport, { "aria-activedescendant": element.id });
  }
}

/** @param {DrawnNode} node */
function outlineOf({ terminal, box, element }) {
  const radius = (/** @type {string} */ name) => Number(element.querySelector("ellipse")?.getAttribute(name));
  const [rx, ry] = terminal ? [radius("rx"), radius("ry")] : [0, 0];
  return { x: box.x - rx, y: box.y - ry, width: box.width + 2 * rx, height: box.height + 2 * ry };
}

/** @param {DrawnNode} node */
function ring(node) {
  const { x, y, width, height } = outlineOf(node);
  const rx = node.terminal ? height / 2 + 3 : 13;
  return svg("rect", { class: "ring", x: x - 3, y: y - 3, width: width + 6, height: height + 6, rx });
}

/**
 * @param {DrawnNode} node
 * @param {string} type
 * @param {string[]} traits
 * @param {Problem[]} problems
 */
function nodeMarks(node, type, traits, problems) {
  const { id, terminal } = node;
  const { x, y, width, height } = outlineOf(node);
  return [
    !terminal && icon(type, { x: x + 6.5, y: y + height / 2 - 5.5, width: 11, height: 11 }),
    traits.length > 0 && svg("text", { class: "traits", x: x + width / 2, y: y + 8.5 }, traits.join(", ")),
    id !== END &&
      type !== "missing" &&
      svg(
        "circle",
        { class: "port", cx: x + width / 2, cy: y + height, r: 4 },
        svg("title", {}, "Drag to another node to connect, or to an empty place to add one"),
      ),
    problems.length > 0 && warning({ x: x + width - 2, y: y + 2 }, problems),
  ];
}

/**
 * @param {SVGGElement} element
 * @param {Problem[]} problems
 */
function edgeMarks(element, problems) {
  const { x, y } = along(element);
  return [
    svg("path", { class: "reach", d: element.querySelector("path")?.getAttribute("d") }),
    // Beside the line, so that a click on the line itself selects it.
    svg(
      "g",
      { class: "insert", transform: `translate(${x - 12} ${y})` },
      svg("title", {}, "Add a node here"),
      svg("circle", { r: 6.5 }),
      svg("path", { d: "M-3 0H3M0-3V3" }),
    ),
    problems.length > 0 && warning(along(element, 0.3), problems),
  ];
}

/**
 * @param {Point} at
 * @param {Problem[]} problems
 */
function warning({ x, y }, problems) {
  return svg(
    "g",
    { class: "warning", transform: `translate(${x} ${y})` },
    svg("title", {}, problems.map(({ text }) => text).join("\n")),
    levelOf(problems) === "fault" ? svg("circle", { r: 6 }) : svg("path", { d: "M0-7.5 7 5H-7Z" }),
    svg("text", { y: 3.3 }, "!"),
  );
}
