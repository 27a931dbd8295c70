// The three panels: the graph over the calls, and the inspector beside them. Each can be resized and closed.

import { button, h, set, view } from "./dom.js";
import { observed, seen, watch } from "./views.js";

/** @import { Controller } from "./controller.js" */
/** @typedef {"Graph" | "Calls" | "Inspector"} Panel */

const KEPT = "loopscope-layout";
const [LEAST, MOST, NUDGE] = [0.15, 0.85, 0.04]; // shares of the room

/** A shared run is opened as a file, for which a browser may refuse storage. */
function remembered() {
  try {
    return JSON.parse(localStorage.getItem(KEPT) ?? "{}");
  } catch {
    return {};
  }
}

/** @param {Controller} app */
export function layout(app) {
  /** @type {Record<string, number | boolean | undefined>} what the user has chosen */
  const chosen = observed(remembered());
  // A design is about its graph, and a user's own run about its calls, so each has its own layout.
  const kind = () => seen(() => (app.editor ? "drawn" : app.state.model ? "design" : "own"));
  const keyOf = (/** @type {string} */ name) => `${kind()} ${name}`;

  /** @type {(name: string, value: number | boolean | undefined) => void} */
  function choose(name, value) {
    chosen[keyOf(name)] = value;
    app.host.redraw();
    if (app.host.base) localStorage.setItem(KEPT, JSON.stringify(chosen));
  }

  const exists = (/** @type {Panel} */ name) => name !== "Calls" || app.hasCalls;
  const isOpen = (/** @type {Panel} */ name) =>
    exists(name) && Boolean(chosen[keyOf(name)] ?? !(name === "Calls" && app.editor));
  const usual = {
    width: () => ({ own: 0.48, design: 0.42, drawn: 0.57 })[kind()],
    height: () => (kind() === "own" ? 0.36 : 0.62),
  };
  const shareOf = (/** @type {"width" | "height"} */ side) => Number(chosen[keyOf(side)] ?? usual[side]());

  /**
   * @param {"width" | "height"} side
   * @param {string} label
   */
  function divider(side, label) {
    const isUpright = side === "width";
    const move = (/** @type {number} */ share) => choose(side, Math.min(Math.max(share, LEAST), MOST));
    /** @param {PointerEvent} event */
    function onpointermove(event) {
      const box = element.parentElement.getBoundingClientRect();
      if (!element.hasPointerCapture(event.pointerId)) return;
      move(isUpright ? (event.clientX - box.left) / box.width : (event.clientY - box.top) / box.height);
    }
    /** @param {KeyboardEvent} event */
    function onkeydown(event) {
      const way = (isUpright ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"]).indexOf(event.key);
      if (way < 0) return;
      event.preventDefault();
      move(shareOf(side) + (way ? NUDGE : -NUDGE));
    }
    const element = h("div.divider", {
      role: "separator",
      tabindex: 0,
      "aria-label": label,
      "aria-orientation": isUpright ? "vertical" : "horizontal",
      title: "Drag to resize. Double-click to reset",
      onpointerdown: (/** @type {PointerEvent} */ event) => element.setPointerCapture(event.pointerId),
      ondblclick: () => choose(side, undefined),
      onpointermove,
      onkeydown,
    });
    return watch(element, () => set(element, { "aria-valuenow": Math.round(shareOf(side) * 100) }));
  }

  /** @param {Record<Panel, HTMLElement>} panels */
  function arrange(panels) {
    const names = /** @type {Panel[]} */ (Object.keys(panels));
    const [across, down] = [
      divider("width", "Width of the graph and the calls"),
      divider("height", "Height of the graph"),
    ];
    const left = h("div.left", panels.Graph, down, panels.Calls);
    const closed = view("div.closed", () =>
      names
        .filter((name) => exists(name) && !isOpen(name))
        .map((name) => button(name, () => choose(name, true), { "aria-label": `Open ${name}` })),
    );
    const split = h("div.split", closed, left, across, panels.Inspector);
    return watch(split, () => {
      for (const name of names) set(panels[name], { hidden: !isOpen(name) });
      const hasLeft = isOpen("Graph") || isOpen("Calls");
      set(left, { hidden: !hasLeft });
      set(across, { hidden: !(hasLeft && isOpen("Inspector")) });
      set(down, { hidden: !(isOpen("Graph") && isOpen("Calls")) });
      set(split, {
        style: `--width: ${shareOf("width") * 100}; --height-of-graph: ${shareOf("height") * 100}`,
      });
    });
  }

  return {
    arrange,
    /** @param {Panel} name */
    closer: (name) =>
      button("×", () => choose(name, false), {
        class: "closer",
        "aria-label": `Close ${name}`,
        title: `Close ${name}`,
      }),
    /** @param {Panel} name */
    open: (name) => isOpen(name) || choose(name, true),
  };
}
