// Asks before runs are deleted, and for a run's new name.

import { button, counted, fill, h, set } from "../dom.js";
import { messageOf } from "./server.js";

/** @import { Chosen } from "./protocol.js" */
/** @import { ListState } from "./state.js" */

const MOST_NAMED = 8;

/**
 * A dialog whose buttons wait while `act` works, and which shows why that failed.
 * @param {HTMLElement} parent
 * @param {string} title
 * @param {unknown} content
 * @param {Record<string, () => Promise<unknown>>} acts by their buttons. Enter gives the first.
 */
export function showDialog(parent, title, content, acts) {
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    set(buttons, { disabled: true });
    fill(problem);
    await acts[event.submitter?.textContent ?? ""]().catch((error) => fill(problem, messageOf(error)));
    set(buttons, { disabled: false });
  }
  const problem = h("p.bad", { role: "alert" });
  const labels = Object.keys(acts).map((label, index) => h(index ? "button" : "button.primary", label));
  const buttons = h("fieldset.row", labels);
  // Focused unless there is a field, so that a second Enter does not agree.
  const close = button("Close", () => dialog.close(), { autofocus: true });
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h3", title), h("div.preview", content, problem), h("div.row", buttons, close)),
  );
  parent.append(dialog);
  dialog.showModal();
  return { dialog, buttons };
}

/** @param {HTMLElement} parent @param {ListState} list @param {Chosen[]} runs */
export function askToDelete(parent, list, runs) {
  const progress = h("p", { role: "status" }, "This cannot be undone.");
  async function remove() {
    fill(progress, "Deleting…");
    const kept = await list.server
      .ask({ do: "delete", ids: runs.map((run) => run.id) })
      .finally(() => fill(progress));
    const reasons = runs.flatMap(({ id, title }) =>
      Object.hasOwn(kept, id) ? [`Kept “${title}”: ${kept[id]}`] : [],
    );
    list.outcome = [`Deleted ${counted(runs.length - reasons.length, "run")}.`, ...reasons];
    await list.read();
    list.keepSelected((run) => Object.hasOwn(kept, run.id));
    list.server.redrawPage(); // the open run may be among them
    dialog.close();
  }
  const names = runs.slice(0, MOST_NAMED).map((run) => h("li", run.title));
  const rest =
    runs.length > MOST_NAMED && h("li", `and ${(runs.length - MOST_NAMED).toLocaleString("en")} more`);
  const title = `Delete ${counted(runs.length, "run")}?`;
  const { dialog } = showDialog(parent, title, [h("ul", names, rest), progress], {
    "Delete for good": remove,
  });
}

/** @param {HTMLElement} parent @param {ListState} list @param {Chosen} run */
export function askForName(parent, list, run) {
  const name = h("input", { type: "text", value: run.title, autofocus: true });
  async function rename() {
    await list.server.ask({ do: "rename", id: run.id, name: name.value });
    await list.read();
    list.keepSelected(() => false);
    dialog.close();
  }
  const { dialog } = showDialog(parent, "Rename this run", h("label.field", "Name", name), { Save: rename });
  name.select();
}
