// The tabs beside the diagram, and the pane of the one that is chosen.

import { button, fill, h, set, view } from "./dom.js";
import { breakpointsPane } from "./panes/breakpoints.js";
import { callPane } from "./panes/call.js";
import { costPane } from "./panes/cost.js";
import { findingsPane } from "./panes/findings.js";
import { messagesPane } from "./panes/messages.js";
import { modelInputPane } from "./panes/model_input.js";
import { nodePane } from "./panes/node.js";
import { outputPane, stepsWithOutput } from "./panes/output.js";
import { statePane } from "./panes/state.js";
import { storePane, storeUses } from "./panes/store.js";
import { unpack } from "./run.js";
import { seen, unseen, watch } from "./views.js";

/** @import { Controller } from "./controller.js" */
/**
 * @typedef {object} Pane
 * @property {(app: Controller) => HTMLElement} make
 * @property {(app: Controller) => boolean} [applies] always, if it does not say
 * @property {(app: Controller) => number} [count]
 * @property {boolean} [isOfTheRun] it holds the numbers of items or spans, so each run gets its own
 */

/** @type {Record<string, Pane>} */
const PANES = {
  Messages: { make: messagesPane, isOfTheRun: true },
  State: { make: statePane },
  "Model input": { make: modelInputPane },
  Output: {
    make: outputPane,
    count: (app) => stepsWithOutput(app).flatMap((step) => unpack(step.output)).length,
    isOfTheRun: true,
  },
  Findings: { make: findingsPane, count: (app) => app.run.faults(app.step).length },
  Cost: { make: costPane, applies: (app) => app.live && app.hasCalls, isOfTheRun: true },
  Store: {
    make: storePane,
    applies: (app) => app.state.is_on_a_server || storeUses(app).length > 0,
    isOfTheRun: true,
  },
  Breakpoints: {
    make: breakpointsPane,
    applies: (app) => app.state.holds,
    count: (app) => app.state.breakpoints.filter((point) => point.enabled).length,
  },
  // One tab for whatever was selected last.
  Node: { make: nodePane, applies: (app) => app.selection === "Node" },
  Call: { make: callPane, applies: (app) => app.selection === "Call" },
};

/**
 * @param {Controller} app
 * @param {HTMLElement} footer
 * @param {HTMLElement} closer the button that closes this panel
 */
export function inspector(app, footer, closer) {
  const applies = (/** @type {string} */ name) => seen(() => PANES[name].applies?.(app) ?? true);
  const chosen = () => (applies(app.pane) ? app.pane : "Messages");

  /** @param {string} name */
  function tab(name) {
    const element = button(name, () => app.open(name), { role: "tab" });
    return watch(element, () => {
      const count = seen(() => PANES[name].count?.(app) ?? 0);
      fill(element, count ? `${name} (${count})` : name);
      const isBad = name === "Findings" && count > 0;
      set(element, {
        "aria-selected": String(seen(() => name === chosen())),
        hidden: !applies(name),
        class: isBad && "bad",
      });
    });
  }

  /** @type {Map<string, {element: HTMLElement, run: unknown}>} */
  const made = new Map();
  const holder = view(h("div.holder", { role: "tabpanel" }), () => {
    const name = seen(chosen);
    const run = PANES[name].isOfTheRun && app.run;
    if (!made.has(name) || made.get(name)?.run !== run)
      made.set(name, { element: unseen(() => PANES[name].make(app)), run });
    return made.get(name)?.element;
  });
  const tabs = h("div.tabs", { role: "tablist" }, Object.keys(PANES).map(tab));
  return h("section.inspector", h("div.top", tabs, closer), holder, footer);
}
