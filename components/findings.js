// @ts-nocheck
// What is wrong on the shown branch, up to the shown step.

import { badge, button, empty, h, refill } from "./dom.js";
import { repair } from "./editor.js";

const PLACES = { state: "in the state", model_input: "in the model's input" };

export function findingsPane(app) {
  const element = h("div.pane");
  const update = () => {
    const { run, step } = app;
    refill(element, [step?.id, step?.findings, app.drivable], () => {
      if (step && !step.findings) return empty("Still reading the earlier steps…");
      const found = run.findings(step);
      return found.length
        ? found.map((finding) => card(app, finding))
        : empty("No findings up to this step.");
    });
  };
  return { element, update };
}

function card(app, finding) {
  const origin = app.run.steps.get(finding.checkpoint_id);
  const visit = () => {
    app.show(origin);
    app.open(
      finding.where === "model_input" || (finding.code === "out_of_steps" && finding.message_id)
        ? "Model input"
        : "Messages",
    );
  };
  const node = [...finding.path, finding.node].filter(Boolean).join(" › ").replace("__start__", "the input");
  return h(
    "section.key",
    { "data-finding": finding.code },
    h(
      "div.heading",
      badge(finding.code, "bad"),
      h("span.muted", [`step ${finding.step}`, node, PLACES[finding.where]].filter(Boolean).join(" · ")),
    ),
    h("p", finding.message),
    h("p", h("b", "Fix: "), finding.fix),
    h(
      "div.row",
      origin && button("Show where", visit),
      app.drivable && finding.where === "state" && button("Repair as a fork", () => repair(app)),
    ),
  );
}
