// Tells that a branch has a reply from Try it, and shows what was changed to get that reply.

import { button, h } from "./dom.js";

/** @import { Tried, TriedChange } from "./protocol.js" */

/** @param {Tried[]} tried */
export function triedNotice(tried) {
  const nodes = [...new Set(tried.map((one) => one.node))].join(", ");
  return tried.some((one) => one.changes.length)
    ? `On this branch, ${nodes} got its reply from a tried prompt that is not in the code.`
    : `On this branch, ${nodes} got a reply that was picked from samples.`;
}

/**
 * @param {HTMLElement} parent
 * @param {Tried[]} tried
 */
export function showTried(parent, tried) {
  const dialog = h(
    "dialog.tried",
    { "aria-label": "What was tried", onclose: () => dialog.remove() },
    h(
      "h3",
      "What was tried",
      button("Close", () => dialog.close(), { class: "apart" }),
    ),
    h("p.muted", "Each was sent in one call only. Later calls use the code as it is."),
    tried.map(({ node, model, changes }) => [
      h("h4", h("code", node), ` called ${model}`),
      changes.length ? changes.map(change) : h("p", "Nothing was edited."),
    ]),
  );
  parent.append(dialog);
  dialog.showModal();
}

/** @param {TriedChange} change */
function change({ part, recorded, tried }) {
  const text = h("pre", tried || h("span.muted", "(empty)"));
  const copy = button(
    "Copy",
    async () => {
      try {
        await navigator.clipboard.writeText(tried);
        copy.textContent = "Copied";
      } catch {
        // A page that is served without HTTPS has no clipboard.
        getSelection()?.selectAllChildren(text);
        copy.textContent = "Selected: press Ctrl+C";
      }
    },
    { class: "link apart" },
  );
  return h(
    "div.change",
    h("section", h("div.row", `${part}, as recorded`), h("pre", recorded || h("span.muted", "(empty)"))),
    h("section", h("div.row", h("b", "Tried"), copy), text),
  );
}
