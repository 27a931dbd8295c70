// @ts-nocheck
// The controls, their keys, and the line that says where the run is.

import { checkDialog, standsAsChecked } from "./checking.js";
import { badge, button, fill, h, nodeList, saveFile, set, view } from "./dom.js";
import { saveTestDialog } from "./saving.js";

const DIAGRAMS = { svg: "SVG", png: "PNG", pdf: "PDF", dot: "DOT", mmd: "Mermaid", txt: "ASCII" };

export function toolbar(app) {
  const stepping = (verb) => (repeated) => app.control(verb, repeated);
  const canStep = () =>
    !app.unreachable && (Boolean(app.later) || hasWork(app) || (app.drivable && app.startsHere));
  const canEnter = () => canStep() || (!app.unreachable && app.step && app.run.children(app.step).length > 0);
  const canLeave = () => Boolean(app.step?.owner) && !app.unreachable && (app.live || Boolean(app.later));
  const moving = () => !app.state.attached && (app.state.busy || app.state.running.length > 0);
  const detachable = () => Boolean(app.state.attached) && app.state.holds;
  const controls = [
    ["Step", "s", "Run one superstep", stepping("step"), canStep],
    ["Into", "i", "Step into a subgraph", stepping("into"), canEnter],
    ["Out", "o", "Finish this subgraph", stepping("out"), canLeave],
    ["Continue", "c", "Run to a breakpoint or the end", stepping("continue"), canStep],
    ["Back", "b", "Show the step before. Runs nothing", app.back, () => Boolean(app.earlier)],
    [
      "Restart",
      "r",
      "A new run with the same input",
      (repeated) => repeated || app.attempt(app.restart()),
      () => app.state.drivable && (app.step || app.startsHere) && !app.unreachable,
    ],
    ["Pause", "p", "Stop at the next step", () => app.tell({ do: "pause" }), () => app.state.busy],
    ["Cancel", "x", "Stop the running node", () => app.tell({ do: "cancel" }), moving],
    [
      "Detach",
      "d",
      "Let every paused run go, and switch the breakpoints off. Recording goes on",
      () => app.tell({ do: "detach" }),
      detachable,
    ],
  ].map(([label, key, help, act, enabled]) => {
    const attributes = { title: `${help} (${key.toUpperCase()})`, "aria-keyshortcuts": key };
    return { label, key, act, enabled, element: button(label, (event) => act(event.detail > 1), attributes) };
  });
  controls[0].element.classList.add("primary");
  const status = view(h("div.status", { role: "status" }), () => statusLine(app));
  const menu = exportMenu(app);
  // Not only when a change is seen: the code may have read a database, or a file from outside Python.
  const reload = button(
    "Reload code",
    () => app.attempt(app.drive({ do: "reload", at: app.step?.id ?? null })),
    { title: "Go on with the code and files as they are on disk, in a new worker" },
  );
  const element = h(
    "div.toolbar",
    h(
      "div.controls",
      controls.map((control) => control.element),
    ),
    status,
    h("div.tools", reload, menu),
  );

  function update() {
    for (const { label, enabled, element: control } of controls) {
      const hidden = ["Pause", "Cancel", "Detach"].includes(label)
        ? !enabled()
        : label === "Restart" && !app.state.drivable;
      set(control, { disabled: !enabled(), hidden });
    }
    set(menu, { hidden: !app.live });
    set(reload, {
      hidden: !(app.state.drivable && app.state.runs_in?.worker),
      disabled: !app.drivable || app.unreachable || app.state.busy,
      class: app.state.changed.length > 0 && "due",
    });
    const { step } = app;
    set(status, { "data-step": step?.number, "data-status": app.working ? "running" : step?.status });
  }

  function press({ key, repeat }) {
    const control = controls.find((one) => one.key === key.toLowerCase());
    // A key that is held down must not pile up steps, which would go on running after it is let go.
    const piles = repeat && app.working;
    // At a question, a letter is more likely the start of the answer than a wish to throw the run away.
    const mistaken = control?.label === "Restart" && app.step?.questions?.some((one) => one.waiting);
    if (control?.enabled() && !piles && !mistaken) control.act(repeat);
    return Boolean(control);
  }

  return { element, update, press };
}

function statusLine(app) {
  const { step, state } = app;
  const [text, kind] = describe(app);
  const [names, rest] = [text].flat();
  return [
    h(
      `strong.${kind}`,
      { title: names + (rest ?? "") },
      h(names.length > 12 ? "span.cut.lengthy" : "span.cut", h("span", names)),
      rest && h("span", rest),
    ),
    step && h("span.muted", `step ${step.number}${step.turn > 1 ? `, turn ${step.turn}` : ""}`),
    app.later && !state.busy && badge("earlier step"),
    state.model && badge(state.model),
    step && state.attached && badge(state.attached),
  ];
}

/** Only for greying out the buttons: the server decides what each one does. */
function hasWork({ step, state, drivable, holds, working }) {
  if (state.attached) return holds && (state.paused.length > 0 || state.busy);
  const ended = step?.status === "interrupt" || (step?.status === "finished" && !step.owner);
  return drivable && Boolean(step) && (working || !ended);
}

/** A text and its tone. Where a name comes first the text is a pair, so that only the name is cut short. */
function describe(app) {
  const { step, state, run, place } = app;
  const doing = state.check?.status === "running" ? "Checking" : "Running";
  if (state.running.some((task) => task.prompt) && app.following) return ["Waiting in the terminal", "warn"];
  if (state.busy && (app.following || !app.later)) return [state.cancelling ? "Cancelling" : doing, "busy"];
  if (app.startsHere) return [step ? "Paused before the next turn" : "Paused before the start", "plain"];
  if (!step && state.attached)
    return [state.notice ? "Failed" : `Waiting for a call of ${state.attached}`, "plain"];
  if (!step && app.drawing?.draft) return [app.drawing.draft, "warn"];
  if (!step) return [app.drawing ? "Waiting for an input" : "Loading", "plain"];
  if (!step.values) return ["Loading", "plain"];
  const next = nodeList(run.pending(step)) || nodeList(step.next);
  if (step.problem) return ["Unreadable checkpoint", "bad"];
  if (state.check?.status === "differs" && standsAsChecked(app) && step.id === state.check.end)
    return ["Stopped at a difference", "warn"];
  if (step.status === "error") {
    const nodes = nodeList(run.value(step.failure).nodes);
    return [nodes ? `Failed in ${nodes}` : "Failed", "bad"];
  }
  const waiting = step.questions.filter((one) => one.waiting);
  const isHeld = state.attached && state.paused.includes(step.id);
  if (step.status === "interrupt" && !isHeld && (waiting.length || place?.reason !== "breakpoint")) {
    const askers = (waiting.length ? waiting : step.questions).map(
      (one) => one.path[step.path.length] ?? one.node,
    );
    const who = [...new Set(askers)].join(", ") || next;
    return [[who, run.ledTo(step) ? " asked here" : " is waiting for an answer"], "warn"];
  }
  if (place?.after) return [`Breakpoint after ${place.after}`, "plain"];
  if (!next && step.unknown_next) return ["Unknown whether it finished", "plain"];
  if (!next) return [step.owner ? [step.path.at(-1), " returns"] : "Finished", "good"];
  const verb = { breakpoint: "Breakpoint before", cancelled: "Cancelled. Paused before" }[place?.reason];
  return [
    `${verb ?? (app.later || !(state.drivable || isHeld) ? "Before" : "Paused before")} ${next}`,
    "plain",
  ];
}

function exportMenu(app) {
  const withPath = h("input", { type: "checkbox", checked: true });
  const withPrivate = h("input", { type: "checkbox" });
  const list = h("div.menu", { hidden: true });
  const toggle = (open) => {
    set(list, { hidden: !open });
    set(opener, { "aria-expanded": String(open) });
  };
  const opener = button("Export", () => toggle(list.hidden), { "aria-expanded": "false" });
  const choice = ([ending, label]) =>
    button(label, () => {
      app.attempt(
        app.download(ending, withPath.checked, withPrivate.checked).then((blob) => save(blob, ending)),
      );
      toggle(false);
    });
  const dialog = ([label, open]) =>
    button(label, () => {
      toggle(false);
      opener.focus(); // where the dialog leaves it when it closes
      open(app);
    });
  fill(
    list,
    h("h4", "Replay this branch"),
    Object.entries({ "Save as a test": saveTestDialog, "Check against this run": checkDialog }).map(dialog),
    h("h4", "Diagram"),
    h("div.grid", Object.entries(DIAGRAMS).map(choice)),
    h("label", withPath, "Mark the run's path in pictures"),
    h("h4", "Share this run"),
    h("div.grid", Object.entries({ html: "HTML", json: "JSON" }).map(choice)),
    h("label", withPrivate, "Include output and local variables"),
    h("p.muted", "The HTML file steps offline. Both hold every message, state value and call."),
  );
  const menu = h("div.export", opener, list);
  menu.addEventListener("keydown", (event) => event.key === "Escape" && toggle(false));
  menu.addEventListener(
    "focusout",
    (event) => !menu.contains(event.relatedTarget) && !menu.matches(":hover") && toggle(false),
  );
  return menu;
}

function save(blob, ending) {
  saveFile(blob, `${["html", "json"].includes(ending) ? "run" : "graph"}.${ending}`);
}
