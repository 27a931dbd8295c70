// The bar above the diagram: the types of node, to click or to drag, and Undo.

import { button, h, refill, set } from "../dom.js";
import { icon } from "./icons.js";
import { follow } from "./pointer.js";
import { END, START } from "./protocol.js";
import { store } from "./store.js";

/** @import { Actions } from "./actions.js" */
/** @import { Option, View } from "./protocol.js" */
/** @import { Surface } from "./surface.js" */

/**
 * @param {Surface} surface
 * @param {Actions} actions
 * @param {() => boolean} widen gives whether the diagram now has the whole width
 */
export function palette(surface, actions, widen) {
  /**
   * @param {string} name of its icon
   * @param {string} label
   * @param {string} help
   * @param {() => unknown} act
   */
  const tool = (name, label, help, act) => button(icon(name), act, { "aria-label": label, title: help });
  const types = h("div.controls.types");
  const undo = tool("undo", "Undo", "Undo (Ctrl+Z)", () => store.send({ do: "undo" }));
  const redo = tool("redo", "Redo", "Redo (Ctrl+Shift+Z)", () => store.send({ do: "redo" }));
  const remove = tool("delete", "Delete", "Delete what is selected (Delete)", () => {
    store.send({ do: "delete" });
    surface.viewport.focus();
  });
  const wide = tool("wide", "Wide diagram", "Give the diagram the whole width", () =>
    set(wide, { "aria-pressed": String(widen()) }),
  );
  const element = h(
    "div.palette",
    { role: "toolbar", "aria-label": "Palette" },
    types,
    h("div.controls", undo, redo, remove, set(wide, { "aria-pressed": "false" })),
  );

  /** @param {Option} option */
  function entry({ value: type, label, about }) {
    const add = async () => {
      surface.viewport.focus();
      await store.settled;
      actions.add(store.selected, { type });
    };
    /** @param {PointerEvent} event */
    function onpointerdown(event) {
      if (event.button !== 0) return;
      const ghost = h("div.ghost", icon(type), label);
      follow(surface, event, {
        takes: () => true,
        moved({ x, y }) {
          const frame = surface.element.getBoundingClientRect();
          ghost.style.translate = `${x - frame.x + 8}px ${y - frame.y + 8}px`;
          if (!ghost.isConnected) surface.element.append(ghost);
        },
        ended: () => ghost.remove(),
        dropped(part, at) {
          surface.viewport.focus();
          actions.add(part, { type, at, branch: Boolean(part && "node" in part && part.node !== END) });
        },
      });
    }
    const title = `${label}: ${about}\nClick to add it at the selection, or drag it onto an edge or a node.`;
    return button([icon(type), h("span", label)], add, {
      "aria-label": `Add ${label}`,
      title,
      onpointerdown,
    });
  }

  /** @param {View} view */
  function update(view) {
    const part = store.selected;
    refill(types, view.types, () => view.types.map(entry));
    set(undo, { disabled: !view.can_undo });
    set(redo, { disabled: !view.can_redo });
    set(remove, { disabled: !part || ("node" in part && [START, END].includes(part.node)) });
  }

  return { element, update };
}
