// @ts-nocheck
// Lays the debugger out, and mounts it in Streamlit or in an exported file.

import { breakpointsPane } from "./breakpoints.js";
import { callsPane } from "./calls.js";
import { checkPanel } from "./checking.js";
import { Controller } from "./controller.js";
import { button, fill, h, refill, set } from "./dom.js";
import { findingsPane } from "./findings.js";
import { footer } from "./footer.js";
import { graphPane } from "./graph.js";
import { ignoreDoubleClicks, listenForKeys } from "./keys.js";
import { messagesPane } from "./messages.js";
import { nodePane } from "./node.js";
import { notices } from "./notices.js";
import { outputPane, stepsWithOutput } from "./output.js";
import { unpack } from "./run.js";
import { statePane } from "./state.js";
import { timeline } from "./timeline.js";
import { toolbar } from "./toolbar.js";
import { holdsKey, reportClicksTo } from "./typing.js";

const PANES = {
  Messages: messagesPane,
  State: statePane,
  "Model input": callsPane,
  Output: outputPane,
  Findings: findingsPane,
  Node: nodePane,
  Breakpoints: breakpointsPane,
};
const REMEMBERED = "loopscope-shown";

function create(parent, host) {
  const element = h("div.loopscope");
  const app = new Controller({ ...host, element, redraw, redrawControls: () => parts.toolbar.update() });
  const parts = {
    toolbar: toolbar(app),
    timeline: timeline(app),
    graph: graphPane(app),
    footer: footer(app),
    notices: notices(app),
    check: checkPanel(app),
  };
  const panes = Object.fromEntries(Object.entries(PANES).map(([name, make]) => [name, make(app)]));
  const tabs = Object.keys(PANES).map((name) => [name, button(name, () => app.open(name), { role: "tab" })]);
  const holder = h("div.holder", { role: "tabpanel" });
  const side = h(
    "section.inspector",
    h(
      "div.tabs",
      { role: "tablist" },
      tabs.map(([, tab]) => tab),
    ),
    holder,
    parts.footer.element,
  );
  parent.append(
    fill(
      element,
      parts.toolbar.element,
      parts.timeline.element,
      parts.notices.element,
      parts.check.element,
      h("div.split", parts.graph.element, side),
    ),
  );

  function redraw() {
    const counts = {
      Output: stepsWithOutput(app).flatMap((step) => unpack(step.output)).length,
      Findings: app.run.faults(app.step).length,
      Breakpoints: app.state.breakpoints.filter((point) => point.enabled).length,
    };
    for (const [name, tab] of tabs) {
      const hidden = (name === "Breakpoints" && !app.state.holds) || (name === "Node" && !app.live);
      refill(tab, counts[name] ?? 0, () => (counts[name] ? `${name} (${counts[name]})` : name));
      set(tab, {
        "aria-selected": String(name === app.pane),
        hidden,
        class: name === "Findings" && counts[name] > 0 && "bad",
      });
    }
    if (!panes[app.pane] || (app.pane === "Breakpoints" && !app.state.holds)) app.pane = "Messages";
    set(element, { "data-session": app.run.session });
    Object.values(parts).forEach((part) => part.update());
    const arriving = !holder.contains(panes[app.pane].element);
    fill(holder, panes[app.pane].element);
    panes[app.pane].update(arriving);
    host.moved?.(app);
  }

  // Arrow keys belong to whichever of Streamlit's widgets has the focus.
  const press = (event, inside) => parts.toolbar.press(event) || (inside && parts.timeline.press(event.key));
  const stopListening = listenForKeys(
    element,
    (event, inside) =>
      !(event.key.length === 1 && holdsKey(() => void press(event, inside))) && press(event, inside),
  );
  ignoreDoubleClicks(element);
  // Any answer from the server brings the run's new state with it.
  reportClicksTo({ report: (text) => app.reportUnused(text), caughtUp: () => app.ask({ do: "tools" }) });
  redraw();
  const remove = () => (
    stopListening(),
    reportClicksTo(null),
    app.editor?.remove(),
    element.remove(),
    app.disconnect()
  );
  return { app, graph: parts.graph, remove };
}

export function mountOffline(parent, shared) {
  create(parent, {}).app.load(shared);
}

let mounted = null;
let showBuilder = () => {};
let Editor = null; // loaded when it is first needed, so that an exported run does without
addEventListener("pagehide", () => mounted?.app.disconnect());
addEventListener("pageshow", (event) => event.persisted && location.reload());

/** Streamlit calls this again whenever the data changes. */
export function mount({ parentElement, data, setStateValue }) {
  if (mounted?.parent !== parentElement) {
    mounted?.remove();
    const host = {
      base: new URL("..", import.meta.url).href,
      switched: (session) => mounted.setStateValue("session", session),
      gone: (times) => returnToRun(times, parentElement),
      // So that the page returns to the same step after it is reloaded, or the server is restarted.
      moved: ({ step, following }) => step && remember({ run: mounted.run, id: step.id, pinned: !following }),
    };
    mounted = { parent: parentElement, ...create(parentElement, host) };
  }
  mounted.setStateValue = setStateValue;
  showRun(data);
}

/** `show` is given each view of a builder that comes with a run. */
export function tellBuilder(show) {
  showBuilder = show;
}

/** The data comes from Streamlit, or sooner from an edit. What is older than the last is ignored. */
export function showRun(data) {
  const isDrawn = Boolean(data.builder?.nodes);
  if (isDrawn && !Editor) {
    import("./builder/builder.js").then((module) => ((Editor = module.Editor), showRun(data)));
    return;
  }
  const last = mounted?.given?.workspace === data.workspace ? mounted.given : null;
  if (last && (data.opened < last.opened || data.changes < last.changes)) return;
  const address = `?${new URLSearchParams(data.link)}`;
  // A restarted server was given the address as Streamlit last read it, which may lack the edits since.
  const wasUnfinished = !last && mounted?.given?.builder && !mounted.given.session;
  if (wasUnfinished && address !== location.search) return location.reload();
  history.replaceState(history.state, "", address);
  const app = mounted?.app;
  if (!isDrawn) app?.editor?.remove();
  if (app) app.editor = isDrawn ? (app.editor ?? new Editor(app, mounted.graph)) : null;
  if (data.builder) showBuilder(data.builder);
  if (!app) return; // Streamlit shows why a loop cannot be built
  mounted.run = data.link.run ?? data.link.reading;
  mounted.given = data;
  if (!data.session) return app.showDraft(data.builder.draft ?? null);
  // After Restart the component is ahead of Streamlit, whose data still names an earlier session.
  if (last?.opened !== data.opened) app.connect(data.session, remembered(mounted.run), data.first);
}

/** A restarted server has forgotten this page, but the address names its run. */
function returnToRun(times, parent) {
  // Streamlit takes a move in the history as its cue to read the address, and to draw the whole page again.
  dispatchEvent(new PopStateEvent("popstate"));
  // After a long outage it waits up to a minute to reconnect. Reloading is quicker, if nothing typed is lost.
  if (times > 5 && ![...parent.querySelectorAll("textarea")].some((field) => field.value)) location.reload();
}

const remember = (shown) => sessionStorage.setItem(REMEMBERED, JSON.stringify(shown));

/** A copy of a run has the same steps, but opens at its end. */
function remembered(run) {
  const shown = JSON.parse(sessionStorage.getItem(REMEMBERED));
  return shown?.run === run ? shown : null;
}
