// @ts-nocheck
// Lays the debugger out, and mounts it in Streamlit or in an exported file.

import { checkPanel } from "./checking.js";
import { Controller } from "./controller.js";
import { fill, h, set } from "./dom.js";
import { footer } from "./footer.js";
import { graphPane } from "./graph.js";
import { inspector } from "./inspector.js";
import { ignoreDoubleClicks, listenForKeys } from "./keys.js";
import { layout } from "./layout.js";
import { notices } from "./notices.js";
import { timeline } from "./timeline.js";
import { toolbar } from "./toolbar.js";
import { highlighter } from "./tree/highlight.js";
import { callsPanel } from "./tree/panel.js";
import { followButton } from "./tree/story.js";
import { holdsKey, reportClicksTo } from "./typing.js";
import { refresh, seen, watch } from "./views.js";

const HAS_ARROWS = "[role=tree], [role=separator], [role=application]";
const REMEMBERED = "loopscope-shown";
const NO_EDITOR = "The editor did not load. Check that Loopscope is running, and reload the page.";

function create(parent, host) {
  const element = h("div.loopscope");
  const redrawControls = () => (parts.toolbar.update(), refresh(parts.toolbar.element));
  const openInspector = () => panels.open("Inspector");
  const app = new Controller({ ...host, element, redraw, redrawControls, openInspector });
  const panels = layout(app);
  // These draw on a canvas or hold forms, and bring themselves up to date. All the rest is views.
  const parts = {
    toolbar: toolbar(app),
    graph: graphPane(app, panels.closer("Graph")),
    footer: footer(app),
    check: checkPanel(app),
  };
  const steps = timeline(app);
  const calls = callsPanel(app, panels.closer("Calls"));
  const side = inspector(app, parts.footer.element, panels.closer("Inspector"));
  const split = panels.arrange({ Graph: parts.graph.element, Calls: calls.element, Inspector: side });
  const selection = followButton(app, () => panels.open("Calls"));
  const highlight = highlighter(side);
  parent.append(
    fill(
      element,
      parts.toolbar.element,
      steps.element,
      notices(app),
      parts.check.element,
      split,
      selection.element,
    ),
  );

  // A question's form and a failure's Retry are in the inspector.
  const needsTheUser = () => ["interrupt", "error"].includes(app.step?.status) && !app.later;
  watch(split, () => seen(needsTheUser) && queueMicrotask(openInspector));

  function redraw() {
    set(element, { "data-session": app.run.session });
    Object.values(parts).forEach((part) => part.update());
    refresh(element);
    highlight(app.focus.match);
    host.moved?.(app);
  }

  const search = ({ key }) =>
    key === "/" && app.hasCalls && (panels.open("Calls"), calls.field.select(), true);
  // Arrow keys belong to whichever of Streamlit's widgets has the focus, or to the call tree.
  const press = (event, inside) =>
    parts.toolbar.press(event) ||
    search(event) ||
    (event.key.toLowerCase() === "f" && selection.follow()) ||
    (inside && !event.composedPath()[0]?.matches?.(HAS_ARROWS) && steps.press(event.key));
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
    import("./builder/builder.js").then(
      (module) => ((Editor = module.Editor), showRun(data)),
      () => mounted?.app.report(NO_EDITOR),
    );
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
  if (last?.opened === data.opened) return;
  app.connect(data.session, remembered(mounted.run), data.first);
  app.openAt(data.session, data.at, data.find);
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
