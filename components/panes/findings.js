// What is wrong on the shown branch, up to the shown step. Faults come first, then notes.

import { breakpointRow } from "./breakpoints.js";
import { badge, button, empty, h, view } from "../dom.js";
import { repair } from "../fork_dialog.js";
import { sourceLink } from "../sources.js";

/** @import { Controller } from "../controller.js" */

/**
 * @typedef {{code: string, level: "fault" | "note", message: string, fix: string, step: number | null,
 *   node: string | null, path: string[], checkpoint_id: string | null, where: string,
 *   message_id: string | null, message_index: number | null, file: string | null, line: number | null}} Finding
 */

/** @type {Record<string, string>} */
const PLACES = { state: "in the state", model_input: "in the model's input" };
const ABOUT_KEYS = ["dropped_key", "changed_in_place", "repeated_by_reducer", "conflicting_writes"];

/** @param {Controller} app */
export function findingsPane(app) {
  return view("div.pane", () => {
    const { run, step } = app;
    if (step && !step.findings) return empty("Still reading the earlier steps…");
    /** @type {Finding[]} */
    const found = step ? run.findings(step) : (app.drawing?.notes ?? []);
    const notes = found.filter((finding) => finding.level === "note");
    const faults = found.filter((finding) => finding.level !== "note");
    if (!found.length) return empty("No findings up to this step.");
    return [
      !faults.length && step && empty("No faults up to this step."),
      [...faults, ...notes].map((finding) => card(app, finding)),
    ];
  });
}

/** @param {Finding} finding */
function paneFor({ where, code, message_id }) {
  if (where === "model_input" || (code === "out_of_steps" && message_id)) return "Model input";
  return ABOUT_KEYS.includes(code) ? "State" : "Messages";
}

/**
 * @param {Controller} app
 * @param {Finding} finding
 */
function card(app, finding) {
  const { code, file, line, step } = finding;
  const origin = app.run.steps.get(finding.checkpoint_id);
  const isNote = finding.level === "note";
  const visit = () => {
    app.show(origin);
    app.open(paneFor(finding));
  };
  const node = [...finding.path, finding.node].filter(Boolean).join(" › ").replace("__start__", "the input");
  const place = [isNote && "note", step !== null && `step ${step}`, node, PLACES[finding.where]];
  return h(
    "section.key",
    { "data-finding": code },
    h(
      "div.heading",
      badge(code, isNote ? "plain" : "bad"),
      h("span.muted", place.filter(Boolean).join(" · ")),
      file && line && sourceLink(app, { file, line }),
    ),
    h("p", finding.message),
    h("p", h("b", "Fix: "), finding.fix),
    h(
      "div.row",
      origin && button("Show where", visit),
      app.drivable && finding.where === "state" && button("Repair as a fork", () => repair(app)),
    ),
    isNote &&
      app.holds &&
      code !== "unreachable_node" &&
      breakpointRow(app, `Break on ${code}`, { kind: "finding", target: code, path: [] }),
  );
}
