// The controls, their keys, and the line that says where the run is.

import { badge, button, fill, h, nodeList, refill, set } from "./dom.js";

const DIAGRAMS = { svg: "SVG", png: "PNG", pdf: "PDF", dot: "DOT", mmd: "Mermaid", txt: "ASCII" };

export function toolbar(app) {
  const canStep = () => Boolean(app.later) || app.canRun;
  const controls = [
    ["Step", "s", "Run one superstep", () => app.advance("step"), canStep],
    ["Into", "i", "Step into a subgraph", () => app.advance("into"), canStep],
    [
      "Out",
      "o",
      "Finish this subgraph",
      () => app.advance("out"),
      () => Boolean(app.step?.owner) && canStep(),
    ],
    ["Continue", "c", "Run to a breakpoint or the end", () => app.advance("continue"), canStep],
    ["Back", "b", "Show the step before. Runs nothing", app.back, () => Boolean(app.earlier)],
    [
      "Restart",
      "r",
      "A new run with the same input",
      () => app.restart(),
      () => app.state.drivable && app.step,
    ],
    ["Pause", "p", "Stop at the next step", () => app.tell({ do: "pause" }), () => app.state.busy],
    ["Cancel", "x", "Stop the running node", () => app.tell({ do: "cancel" }), () => app.state.busy],
  ].map(([label, key, help, act, enabled]) => {
    const attributes = { title: `${help} (${key.toUpperCase()})`, "aria-keyshortcuts": key };
    return { label, key, act, enabled, element: button(label, act, attributes) };
  });
  controls[0].element.classList.add("primary");
  const status = h("div.status", { role: "status" });
  const menu = exportMenu(app);
  const element = h(
    "div.toolbar",
    h(
      "div.controls",
      controls.map((control) => control.element),
    ),
    status,
    menu,
  );

  function update() {
    for (const { label, enabled, element: control } of controls) {
      const hidden = ["Pause", "Cancel"].includes(label)
        ? !app.state.busy
        : label === "Restart" && !app.state.drivable;
      set(control, { disabled: !enabled(), hidden });
    }
    set(menu, { hidden: !app.live });
    const { step } = app;
    set(status, { "data-step": step?.number, "data-status": app.working ? "running" : step?.status });
    const [text, kind] = describe(app);
    refill(status, [text, kind, step?.id, Boolean(app.later), app.state.model], () => [
      h(`strong.${kind}`, text),
      step && h("span.muted", `step ${step.number}${step.turn > 1 ? `, turn ${step.turn}` : ""}`),
      app.later && !app.working && badge("earlier step"),
      app.state.model && badge(app.state.model),
    ]);
  }

  function press(key) {
    const control = controls.find((one) => one.key === key);
    if (control?.enabled()) control.act();
    return Boolean(control);
  }

  return { element, update, press };
}

function describe(app) {
  const { step, state, run } = app;
  if (state.busy && app.following) return [state.cancelling ? "Cancelling" : "Running", "busy"];
  if (!step) return [app.drawing ? "Waiting for an input" : "Loading", "plain"];
  if (!step.values) return ["Loading", "plain"];
  const next = nodeList(run.pending(step)) || nodeList(step.next);
  if (step.problem) return ["Unreadable checkpoint", "bad"];
  if (step.status === "error") {
    const nodes = nodeList(run.value(step.failure).nodes);
    return [nodes ? `Failed in ${nodes}` : "Failed", "bad"];
  }
  if (step.status === "interrupt")
    return [run.outcome(step) ? `${next} asked here` : `${next} is waiting for an answer`, "warn"];
  if (!next) return [step.owner ? `${step.path.at(-1)} returns` : "Finished", "good"];
  const here = step.id === state.at;
  const verb = { breakpoint: "Breakpoint before", cancelled: "Cancelled. Paused before" }[
    here && state.reason
  ];
  return [`${verb ?? (app.later || !state.drivable ? "Before" : "Paused before")} ${next}`, "plain"];
}

function exportMenu(app) {
  const withPath = h("input", { type: "checkbox", checked: true });
  const list = h("div.menu", { hidden: true });
  const toggle = (open) => {
    set(list, { hidden: !open });
    set(opener, { "aria-expanded": String(open) });
  };
  const opener = button("Export", () => toggle(list.hidden), { "aria-expanded": "false" });
  const choice = ([ending, label]) =>
    button(label, () => {
      app.save(ending, withPath.checked);
      toggle(false);
    });
  fill(
    list,
    h("h4", "Diagram"),
    h("div.grid", Object.entries(DIAGRAMS).map(choice)),
    h("label", withPath, "Mark the run's path in pictures"),
    h("h4", "Share this run"),
    h("div.grid", Object.entries({ html: "HTML", json: "JSON" }).map(choice)),
    h("p.muted", "The HTML file steps offline. Both hold every message and state value."),
  );
  const menu = h("div.export", opener, list);
  menu.addEventListener("keydown", (event) => event.key === "Escape" && toggle(false));
  menu.addEventListener(
    "focusout",
    (event) => !menu.contains(event.relatedTarget) && !menu.matches(":hover") && toggle(false),
  );
  return menu;
}
