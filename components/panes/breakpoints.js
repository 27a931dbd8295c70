// @ts-nocheck
// The list of breakpoints, and the form for one.

import { badge, button, empty, fill, h, set, view } from "../dom.js";
import { applying } from "../typing.js";
import { seen, unseen, watch } from "../views.js";

/** A checkbox and a condition for the breakpoint at `place`: its kind, target and path. */
export function breakpointRow(app, label, place, removable = false) {
  const same = (point) =>
    point.kind === place.kind &&
    point.target === place.target &&
    point.path.join(":") === place.path.join(":");
  const current = () => app.state.breakpoints.find(same);
  const on = h("input", { type: "checkbox", disabled: !app.holds });
  watch(on, () => (on.checked = Boolean(current()?.enabled)));
  const isCompiled = seen(() => current()?.compiled);
  const when = h("input.condition", {
    type: "text",
    value: unseen(() => current()?.when ?? ""),
    placeholder: "condition, e.g. len(messages) > 6",
    "aria-label": `Condition: ${label}`,
    spellcheck: "false",
    disabled: !app.holds,
  });
  const error = h("p.bad", { role: "alert" });
  const say = (why) => (fill(error, why), set(when, { "aria-invalid": why ? "true" : null }), !why);
  const save = (changes) =>
    applying(
      app.ask({ do: "breakpoint", ...place, when: when.value, enabled: on.checked, ...changes }).then(
        () => say(""),
        (problem) => ((on.checked = Boolean(current()?.enabled)), say(problem.message)),
      ),
    );
  when.addEventListener("input", () => set(when, { "aria-invalid": null }));
  on.addEventListener("change", () => save({ remove: !on.checked && !removable && !when.value }));
  when.addEventListener("change", () => {
    on.checked = true;
    save();
  });
  const remove =
    removable && !isCompiled && button("Remove", () => save({ remove: true }), { class: "link" });
  return h(
    "div.breakpoint",
    h("div.row", h("label", on, label), isCompiled && badge("compiled in"), when, remove),
    error,
  );
}

export function breakpointsPane(app) {
  return view("div.pane", () => {
    // A row is a form, which stays as it is while its own breakpoint is switched or given a condition.
    const places = () => app.state.breakpoints.filter((point) => point.target);
    seen(() => places().map((point) => point.label));
    const points = unseen(places);
    return [
      app.state.attached && h("p.muted", "These hold every call of this graph in your program."),
      points.map(({ kind, target, path, label }) =>
        breakpointRow(app, `Break ${label}`, { kind, target, path }, true),
      ),
      !points.length && empty("Click a node in the diagram to break before or after it."),
      h("h4", "On events"),
      breakpointRow(app, "Break on an error result", { kind: "tool_error", target: "", path: [] }),
      breakpointRow(app, "Break on any fault", { kind: "finding", target: "", path: [] }),
      toolForm(app),
    ];
  });
}

function toolForm(app) {
  const names = h("datalist", { id: "tool-names" });
  const name = h("input", {
    type: "text",
    list: "tool-names",
    required: true,
    placeholder: "tool name",
    "aria-label": "Tool name",
  });
  name.addEventListener("focus", async () =>
    fill(
      names,
      (await app.ask({ do: "tools" }).catch(() => [])).map((tool) => h("option", tool)),
    ),
  );
  const error = h("p.bad", { role: "alert" });
  const refuse = (problem) => {
    // A tool may be added while the graph runs.
    const anyway =
      problem.code === "unknown_tool" && button("Add anyway", () => add(true), { class: "link" });
    fill(error, `${problem.message} `, anyway).scrollIntoView({ block: "nearest" });
    set(name, { "aria-invalid": "true" });
    return false;
  };
  const clear = () => (fill(error), set(name, { "aria-invalid": null }), true);
  const add = (anyway) =>
    applying(
      app.ask({ do: "breakpoint", kind: "tool", target: name.value.trim(), anyway }).then(clear, refuse),
    );
  const onsubmit = (event) => {
    event.preventDefault();
    add(false);
  };
  return h(
    "form.on-tool",
    { onsubmit, oninput: clear },
    h("div.row", "Break on a call to", name, names, h("button", { disabled: !app.holds }, "Add")),
    error,
  );
}
