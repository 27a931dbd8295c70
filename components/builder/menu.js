// A menu at a point of the diagram. Arrow keys move in it, and typing jumps to an entry, or chooses one that shows its key.

import { button, h } from "../dom.js";
import { icon } from "./icons.js";

/** @import { Option } from "./protocol.js" */
/** @typedef {{x: number, y: number}} Point */

const TYPING_MS = 900;
const MARGIN = 8;

/**
 * @param {HTMLElement} parent
 * @param {Point} at in the window
 * @param {string} title
 * @param {(Option & {icon?: string})[]} options
 * @returns {Promise<string | null>} the chosen value
 */
export function choose(parent, at, title, options) {
  return new Promise((resolve) => {
    /** @param {string | null} value */
    const finish = (value) => {
      dialog.close();
      dialog.remove();
      resolve(value);
    };
    /** @type {HTMLElement[]} */
    const entries = options.map((option) =>
      button(
        [
          option.icon && icon(option.icon),
          h("span", h("b", option.label), option.about && h("small", option.about)),
          option.key && h("kbd", option.key),
        ],
        () => finish(option.value),
        { role: "menuitem", "aria-label": option.label, "aria-description": option.about },
      ),
    );
    let [typed, typedAt] = ["", 0];

    /** @param {KeyboardEvent} event */
    function onkeydown(event) {
      const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      const keyed =
        event.key !== "Enter" && options.find(({ key }) => key?.toUpperCase() === event.key.toUpperCase());
      if (keyed) finish(keyed.value);
      else if (move) {
        const index = entries.indexOf(/** @type {HTMLElement} */ (event.target));
        entries.at((index + move) % entries.length)?.focus();
      } else if (event.key.length === 1 && event.key !== " ") {
        typed = (event.timeStamp - typedAt < TYPING_MS ? typed : "") + event.key.toLowerCase();
        typedAt = event.timeStamp;
        entries[options.findIndex(({ label }) => label.toLowerCase().startsWith(typed))]?.focus();
      } else return;
      event.preventDefault();
    }

    const dialog = h(
      "dialog.popup",
      {
        "aria-label": title,
        onkeydown,
        oncancel: () => finish(null),
        onclick: (/** @type {Event} */ event) => event.target === dialog && finish(null),
      },
      h("div.controls", { role: "menu", "aria-label": title }, h("p.muted", title), entries),
    );
    parent.append(dialog);
    dialog.showModal();
    dialog.style.left = `${Math.max(MARGIN, Math.min(at.x, innerWidth - dialog.offsetWidth - MARGIN))}px`;
    dialog.style.top = `${Math.max(MARGIN, Math.min(at.y, innerHeight - dialog.offsetHeight - MARGIN))}px`;
  });
}
