// @ts-nocheck
// The diagram. The server lays it out once; this marks the shown step on it, and pans and zooms.

import { button, empty, fill, h, nodeName, set, svg } from "./dom.js";
import { hostNode } from "./run.js";

const LARGEST_FIT = 1.7;
const SMALLEST_FIT = 0.6; // below this the labels are too small, so the view follows the run instead
const READABLE = 0.9;
const MOST_TASKS = 4;

export function graphPane(app, closer) {
  const canvas = h("div.canvas");
  const viewport = h("div.viewport", canvas);
  const legend = h("div.legend");
  const runsIn = h("div.runs-in");
  const zoomBy = (factor) => () => zoom(factor, size.width / 2, size.height / 2);
  const zooms = h(
    "div.zoom",
    button("−", zoomBy(0.8), { "aria-label": "Zoom out" }),
    button("+", zoomBy(1.25), { "aria-label": "Zoom in" }),
    button("Fit", () => fit(true)),
    closer,
  );
  const element = h("section.graph", { "aria-label": "Graph" }, viewport, zooms, legend, runsIn);
  let drawn = { nodes: [], edges: [] };
  let extent = { width: 1, height: 1 };
  let size = { width: 0, height: 0 };
  let view = { x: 0, y: 0, scale: 1 };
  let followed = null;
  let chosen = null; // what the user asked for: "whole" by Fit, or "own" by panning or zooming

  new ResizeObserver(([{ contentRect }]) => {
    size = contentRect;
    // A notice that appears resizes the pane too, and must not undo the user's view.
    if (app.editor) app.editor.place();
    else if (chosen !== "own") fit(chosen === "whole");
    update();
  }).observe(viewport);

  function move(to) {
    view = { ...view, ...to };
    canvas.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
  }

  function fit(whole = false) {
    const fitting = Math.min(LARGEST_FIT, size.width / extent.width, size.height / extent.height);
    const scale = whole || fitting >= SMALLEST_FIT ? fitting : READABLE;
    const y = Math.max((size.height - extent.height * scale) / 2, 0);
    move({ scale, x: (size.width - extent.width * scale) / 2, y });
    followed = whole ? followed : null;
    chosen = whole ? "whole" : null;
  }

  function zoom(factor, x, y) {
    const by = Math.min(4, Math.max(0.02, view.scale * factor)) / view.scale;
    move({ scale: view.scale * by, x: x - (x - view.x) * by, y: y - (y - view.y) * by });
    chosen = "own";
  }

  function reveal(node) {
    const x = view.x + (node.box.x + node.box.width / 2 + extent.left) * view.scale;
    const y = view.y + (node.box.y + node.box.height / 2 + extent.top) * view.scale;
    if (x < 40 || x > size.width - 40) move({ x: view.x + size.width / 2 - x });
    if (y < 15 || y > size.height - 15) move({ y: view.y + size.height / 2 - y });
  }

  viewport.addEventListener("wheel", (event) => {
    event.preventDefault();
    const box = viewport.getBoundingClientRect();
    zoom(Math.exp(-event.deltaY / 400), event.clientX - box.left, event.clientY - box.top);
  });
  viewport.addEventListener(
    "pointerdown",
    (event) => event.target.closest("[data-node]") || viewport.setPointerCapture(event.pointerId),
  );
  viewport.addEventListener("pointermove", (event) => {
    if (!viewport.hasPointerCapture(event.pointerId)) return;
    move({ x: view.x + event.movementX, y: view.y + event.movementY });
    chosen = "own";
  });

  function build(drawing) {
    const before = drawn;
    const places = app.editor?.places();
    if (drawing.problem) {
      drawn = { key: drawing.key, nodes: [], edges: [] };
      fill(viewport, empty(drawing.problem));
      return;
    }
    // Graphviz has escaped every label.
    const picture = new DOMParser().parseFromString(drawing.svg, "image/svg+xml").documentElement;
    picture.querySelectorAll("title, .graph > polygon").forEach((part) => part.remove());
    const { width, height } = picture.viewBox.baseVal;
    const [left, top] = picture
      .querySelector(".graph")
      .getAttribute("transform")
      .match(/translate\((.*)\)/)[1]
      .split(" ")
      .map(Number);
    extent = { width, height, left, top };
    fill(viewport, fill(canvas, set(picture, { width, height })));
    drawn = {
      key: drawing.key,
      nodes: drawing.nodes.map((node, index) =>
        dressNode(app, node, picture.getElementById(`n${index}`), reveal),
      ),
      edges: drawing.edges.map((edge, index) => ({
        id: `${edge.source}\n${edge.target}`,
        element: set(picture.getElementById(`e${index}`), {
          "data-source": edge.source,
          "data-target": edge.target,
          "data-kind": edge.kind,
        }),
      })),
    };
    const old = new Set([...before.nodes, ...before.edges].map((part) => part.id));
    if (app.state.drivable && drawn.nodes.some((node) => !node.terminal && old.has(node.id))) {
      for (const part of [...drawn.nodes, ...drawn.edges])
        set(part.element, { "data-added": !old.has(part.id) && !part.id.includes("|") });
    }
    const kinds = [...new Set(drawing.edges.map((edge) => edge.kind))];
    const sample = (kind, label = kind) =>
      h("span", svg("svg", { width: 22, height: 8 }, svg("path", { d: "M0 4H22", class: kind })), label);
    fill(
      legend,
      kinds.map((kind) => sample(kind)),
      sample("taken"),
    );
    if (app.editor) app.editor.place(places);
    else fit();
  }

  function update() {
    const where = interpreterText(app.state.runs_in);
    if (where !== runsIn.title) set(fill(runsIn, where), { title: where });
    if (!app.drawing) return;
    if (app.drawing.key !== drawn.key) build(app.drawing);
    const { run, step, state } = app;
    const { visits, edges } = step ? run.trail(step) : { visits: new Map(), edges: new Set() };
    const ids = (at, names = []) => names.map((name) => at.scope + name);
    const next = step ? ids(step, run.pending(step)) : [];
    const ran = new Set(step ? [...ids(step, step.ran), ...ids(step, step.done)] : []);
    const inside = new Set((step ? run.enclosing(step) : []).map(hostNode));
    const failed = new Set(step?.status === "error" ? ids(step, run.value(step.failure).nodes) : []);
    const ended = step?.next?.length === 0 && !step.unknown_next && `${step.scope}__end__`;
    for (const node of drawn.nodes) {
      const tasks = next.filter((id) => id === node.id).length;
      const place = tasks
        ? "next"
        : inside.has(node.id)
          ? "inside"
          : ran.has(node.id) || node.id === ended
            ? "ran"
            : visits.has(node.id) && "visited";
      const stops = state.breakpoints
        .filter((point) => point.enabled && isAt(point, node))
        .map((point) => point.kind);
      set(node.element, {
        "data-state": place,
        "data-tasks": tasks || null,
        "data-visits": visits.get(node.id),
        "data-failed": failed.has(node.id),
        "data-breakpoint": stops.join(" ") || null,
        "data-selected": app.pane === "Node" && app.node?.id === node.id,
      });
      if (node.terminal) continue;
      const word = failed.has(node.id)
        ? "failed"
        : { next: tasks > 1 ? `next: ${tasks} tasks` : "next", ran: "ran", inside: "inside" }[place];
      mark(node, word ?? "", visits.get(node.id) ?? 0, tasks);
    }
    for (const edge of drawn.edges) set(edge.element, { "data-taken": edges.has(edge.id) });
    const focus = drawn.nodes.find((node) => node.id === (next[0] ?? ended));
    const isBeingDrawn = app.editor && !state.stepped; // each edit starts a run, and the view must stay
    if (focus && size.width && followed !== step.id && !isBeingDrawn) reveal(focus);
    followed = size.width ? step?.id : null;
  }

  const now = () => ({ drawn, view, extent, size, chosen });
  return { element, update, viewport, now, move, reveal, zoom };
}

export const isAt = (point, node) =>
  ["before", "after"].includes(point.kind) &&
  point.target === node.name &&
  point.path.join(":") === node.path.join(":");

/** From the outline's own numbers, because getBBox needs the diagram to be visible and laid out. */
function boxOf(shape) {
  if (shape.tagName === "ellipse")
    return { x: Number(shape.getAttribute("cx")), y: Number(shape.getAttribute("cy")), width: 0, height: 0 };
  const numbers = shape
    .getAttribute("d")
    .match(/-?[\d.]+/g)
    .map(Number);
  const [xs, ys] = [0, 1].map((axis) => numbers.filter((_, index) => index % 2 === axis));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

function dressNode(app, node, element, reveal) {
  const shape = element.querySelector("path, ellipse");
  const box = boxOf(set(shape, { class: "shape" }));
  const dressed = { ...node, element, box, stack: svg("g"), tags: svg("g") };
  set(element, { "data-node": node.name, "data-id": node.id });
  if (node.terminal) return dressed;
  const control = (kind, x, y, title, act, ...content) => {
    const onclick = (event) => {
      event.stopPropagation();
      act();
    };
    return svg(
      "g",
      { class: kind, transform: `translate(${x} ${y})`, onclick },
      svg("title", {}, title),
      svg("circle", { r: kind === "expand" ? 6.5 : 4.5 }),
      content,
    );
  };
  const gutter = (kind, y) =>
    control(`gutter ${kind}`, box.x, y, `Break ${kind} ${node.name}`, () => {
      const remove = app.state.breakpoints.some(
        (point) => point.enabled && point.kind === kind && isAt(point, node),
      );
      app.tell({ do: "breakpoint", kind, target: node.name, path: node.path, remove });
    });
  const sign = svg("text", { y: 3.6 }, node.expanded ? "−" : "+");
  const expand = control(
    "expand",
    box.x + box.width,
    box.y + box.height - 4,
    "Show or hide the subgraph",
    () => app.toggleExpanded(node.id),
    sign,
  );
  fill(
    element,
    dressed.stack,
    [...element.children],
    dressed.tags,
    app.state.holds && [gutter("before", box.y + 9), gutter("after", box.y + box.height - 9)],
    app.live && node.expandable && expand,
  );
  set(element, {
    tabindex: 0,
    role: "link",
    "aria-label": `Node ${nodeName(node.name)}`,
    onclick: () => app.open("Node", node),
    onkeydown: (event) => ["Enter", " "].includes(event.key) && app.open("Node", node),
  });
  element.addEventListener("keyup", () => reveal(dressed));
  return dressed;
}

function mark(node, word, visits, tasks) {
  if (node.marked === `${word} ${visits}`) return;
  node.marked = `${word} ${visits}`;
  const { x, y, width, height } = node.box;
  const tag = (kind, text, left) => {
    const room = text.length * 4.7 + 8;
    const start = left ? x + 7 : x + width + 5 - room;
    const top = left ? y + height - 5 : y - 7; // the word is below, clear of the arrowheads that arrive
    return svg(
      "g",
      { class: `tag ${kind}` },
      svg("rect", { x: start, y: top, width: room, height: 12, rx: 6 }),
      svg("text", { x: start + room / 2, y: top + 9 }, text),
    );
  };
  fill(node.tags, word && tag("word", word, true), visits > 0 && tag("count", `×${visits}`, false));
  // One card for each task, as v2 makes one for each tool call.
  const cards = Array.from(
    { length: Math.max(Math.min(tasks, MOST_TASKS) - 1, 0) },
    (_, index) => (index + 1) * 3.5,
  ).reverse();
  fill(
    node.stack,
    cards.map((offset) =>
      svg("rect", { class: "shape", x: x + offset, y: y + offset, width, height, rx: 10 }),
    ),
  );
}

function interpreterText(runsIn) {
  return runsIn && `LangGraph ${runsIn.langgraph} on Python ${runsIn.python}, in ${runsIn.interpreter}`;
}
