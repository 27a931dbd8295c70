// Asks before something runs a second time, or is lost.

import { button, h } from "./dom.js";

/**
 * @param {HTMLElement} parent
 * @param {string[]} warnings
 * @param {string} verb on the button that agrees
 * @param {string} [title]
 * @returns {Promise<boolean>}
 */
export function agrees(parent, warnings, verb, title = "This runs some nodes a second time") {
  return new Promise((resolve) => {
    const onclose = () => {
      resolve(dialog.returnValue === "yes");
      dialog.remove();
    };
    const dialog = h(
      "dialog",
      { "aria-label": title, onclose },
      h("h3", title),
      h(
        "div.preview",
        warnings.map((warning) => h("p.warn", `Warning: ${warning}`)),
      ),
      h(
        "div.row",
        button(verb, () => dialog.close("yes"), { class: "primary" }),
        // Focused, so that a second Enter does not agree.
        button("Close", () => dialog.close(), { autofocus: true }),
      ),
    );
    parent.append(dialog);
    dialog.showModal();
  });
}
