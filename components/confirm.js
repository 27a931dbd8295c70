// A retry or a new answer may run more than its button says. The server then asks first.

import { button, h } from "./dom.js";

/** @import { Controller, Unrevised } from "./controller.js" */
/** @import { Answer, Retry } from "./protocol.js" */

/**
 * @param {Controller} app
 * @param {Unrevised<Answer | Retry>} command
 * @param {string} verb on the button that agrees
 */
export async function driveWithConsent(app, command, verb) {
  const result = await app.drive(command);
  if (!("warnings" in result)) return;
  const { revision } = app.state;
  if (!(await agrees(app, result.warnings, verb))) return;
  if (revision !== app.state.revision) throw new Error("The run moved on meanwhile, so nothing was done.");
  await app.drive({ ...command, confirmed: true });
}

/**
 * @param {Controller} app
 * @param {string[]} warnings
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
function agrees(app, warnings, verb) {
  return new Promise((resolve) => {
    const title = "This runs recorded nodes again";
    const onclose = () => {
      resolve(dialog.returnValue === "yes");
      dialog.remove();
    };
    const dialog = h(
      "dialog",
      { "aria-label": title, onclose },
      h("h3", title),
      h("p.muted", "It makes a new branch. The old branch stays whole."),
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
    app.host.element.append(dialog);
    dialog.showModal();
  });
}
