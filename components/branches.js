// Beside the timeline: which branch is shown, and its name.

import { button, fill, h, set } from "./dom.js";
import { reusing, seen, watch } from "./views.js";

/** @import { Controller } from "./controller.js" */
/** @import { Step } from "./cursor.js" */

/** @param {Controller} app */
export function branchPicker(app) {
  const onchange = () => {
    const [tip, here] = [app.run.steps.get(list.value), app.run.enclosing(app.step).at(-1)];
    app.show(app.run.beside(here, tip), tip);
  };
  const list = h("select", { "aria-label": "Shown branch", onchange });
  const rename = button("Rename", () => renameDialog(app, app.run.steps.get(list.value)), { class: "link" });
  const element = h("div.branches", list, rename);

  const options = reusing(
    () => h("option"),
    (option, /** @type {string[]} */ [value, name]) => fill(set(option, { value }), name),
  );

  return watch(element, () => {
    const { run } = app;
    const first = seen(() => app.step && run.steps.values().next().value);
    /** @type {Step[]} */
    const tips = first ? run.acrossSteps(() => run.tips(first)) : [];
    /** @type {string[]} */
    const names = run.acrossSteps(() => tips.map((tip) => run.branchName(tip)));
    // A run that has never forked has nothing to choose.
    set(element, { hidden: tips.length < 2 && ["original", "", undefined].includes(names[0]) });
    if (element.hidden) return;
    fill(list, options(tips.map((tip, at) => [tip.id, names[at] || `branch ${at + 1}`])));
    list.value = app.tip?.id;
    set(list, { title: list.selectedOptions[0]?.text });
    set(rename, { hidden: !app.drivable, "aria-label": "Rename the branch" });
  });
}

/**
 * @param {Controller} app
 * @param {Step} tip
 */
function renameDialog(app, tip) {
  const name = h("input", { type: "text", value: app.run.branchName(tip), placeholder: "Its default name" });
  const problem = h("div.preview");
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (app.state.busy) fill(problem, h("p.muted", "It is renamed as soon as the run pauses."));
    app.ask({ do: "name branch", at: tip.id, name: name.value }).then(
      () => dialog.close(),
      (error) => fill(problem, h("p.bad", { role: "alert" }, error.message)),
    );
  };
  const dialog = h(
    "dialog",
    { "aria-label": "Rename the branch", onclose: () => dialog.remove() },
    h(
      "form",
      { onsubmit },
      h("h3", "Rename the branch"),
      h("label.field", h("span", "Name"), name),
      problem,
      h(
        "div.row",
        h("button.primary", "Save"),
        button("Close", () => dialog.close()),
      ),
    ),
  );
  app.host.element.append(dialog);
  dialog.showModal();
  name.select();
}
