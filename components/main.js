// Lays the debugger out, and mounts it in Streamlit or in an exported file.

import { breakpointsPane } from "./breakpoints.js";
import { callsPane } from "./calls.js";
import { Controller } from "./controller.js";
import { button, fill, h, refill, set } from "./dom.js";
import { findingsPane } from "./findings.js";
import { footer } from "./footer.js";
import { graphPane } from "./graph.js";
import { messagesPane } from "./messages.js";
import { nodePane } from "./node.js";
import { statePane } from "./state.js";
import { timeline } from "./timeline.js";
import { toolbar } from "./toolbar.js";

const PANES = {
  Messages: messagesPane,
  State: statePane,
  "Model input": callsPane,
  Findings: findingsPane,
  Node: nodePane,
  Breakpoints: breakpointsPane,
};
const TYPING = "textarea, select, input:not([type=checkbox], [type=radio]), [contenteditable], dialog";

function create(parent, host) {
  const element = h("div.loopscope");
  const app = new Controller({ ...host, element, redraw });
  const parts = {
    toolbar: toolbar(app),
    timeline: timeline(app),
    graph: graphPane(app),
    footer: footer(app),
  };
  const panes = Object.fromEntries(Object.entries(PANES).map(([name, make]) => [name, make(app)]));
  const tabs = Object.keys(PANES).map((name) => [name, button(name, () => app.open(name), { role: "tab" })]);
  const [notices, holder] = [h("div.notices"), h("div.holder", { role: "tabpanel" })];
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
      notices,
      h("div.split", parts.graph.element, side),
    ),
  );

  function redraw() {
    const counts = {
      Findings: app.run.findings(app.step).length,
      Breakpoints: app.state.breakpoints?.filter((point) => point.enabled).length,
    };
    for (const [name, tab] of tabs) {
      const hidden = (name === "Breakpoints" && !app.state.drivable) || (name === "Node" && !app.live);
      refill(tab, counts[name] ?? 0, () => (counts[name] ? `${name} (${counts[name]})` : name));
      set(tab, {
        "aria-selected": String(name === app.pane),
        hidden,
        class: name === "Findings" && counts[name] > 0 && "bad",
      });
    }
    if (!panes[app.pane] || (app.pane === "Breakpoints" && !app.state.drivable)) app.pane = "Messages";
    set(element, { "data-session": app.run.session });
    drawNotices(app, notices);
    Object.values(parts).forEach((part) => part.update());
    const arriving = !holder.contains(panes[app.pane].element);
    fill(holder, panes[app.pane].element);
    panes[app.pane].update(arriving);
    host.moved?.(app);
  }

  function onKey(event) {
    const [target] = event.composedPath();
    const elsewhere =
      !element.checkVisibility() || target.closest?.(TYPING) || element.querySelector("dialog");
    if (elsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
    // Arrow keys belong to whichever of Streamlit's widgets has the focus.
    const ours =
      target === document.body || element.contains(target) || target.contains?.(parent.host ?? parent);
    if (parts.toolbar.press(event.key.toLowerCase()) || (ours && parts.timeline.press(event.key))) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  document.addEventListener("keydown", onKey, true);
  redraw();
  return {
    app,
    remove: () => (document.removeEventListener("keydown", onKey, true), element.remove(), app.disconnect()),
  };
}

function drawNotices(app, notices) {
  const { state, step } = app;
  const note = step?.id === state.at && !state.busy && state.note;
  const line = (kind, text, ...extra) =>
    text && h(`div.notice.${kind}`, { role: kind === "bad" ? "alert" : "status" }, h("span", text), extra);
  const loading = state.loading && state.loading[1] - state.loading[0] > 10 && !state.busy && state.loading;
  refill(
    notices,
    [app.problem, app.error, note, state.notice, state.elsewhere, state.changed, loading],
    () => [
      line("bad", app.problem),
      line("bad", app.error),
      line(state.reason === "error" ? "bad" : "warn", note),
      line("plain", state.notice),
      line(
        "warn",
        state.elsewhere && "Another tab is driving this run.",
        button("Take over", () => app.tell({ do: "take over" })),
      ),
      line(
        "warn",
        state.changed?.length > 0 &&
          `${state.changed.join(", ")} changed. Reload to go on from the shown step with the new code.`,
        button("Reload code", () => app.tell({ do: "reload", at: app.step?.id })),
      ),
      line(
        "plain",
        loading && `Reading steps: ${loading[0]} of ${loading[1]}`,
        loading && h("progress", { max: loading[1], value: loading[0] }),
      ),
    ],
  );
}

export function mountOffline(parent, shared) {
  create(parent, {}).app.load(shared);
}

let mounted = null;
addEventListener("pagehide", () => mounted?.app.disconnect());
addEventListener("pageshow", (event) => event.persisted && location.reload());

/** Streamlit calls this again whenever the data changes. */
export function mount({ parentElement, data, setStateValue }) {
  if (mounted?.parent !== parentElement) {
    mounted?.remove();
    const host = {
      base: new URL("..", import.meta.url).href,
      switched: (session) => mounted.setStateValue("session", session),
      gone: () => mounted.setStateValue("session", `gone ${Date.now()}`),
      // So that reloading the page returns to the same step.
      moved: (app) => app.step && sessionStorage.setItem("loopscope-step", app.following ? "" : app.step.id),
    };
    const remembered = sessionStorage.getItem("loopscope-step") || null;
    mounted = { parent: parentElement, remembered, ...create(parentElement, host) };
  }
  history.replaceState(history.state, "", `?${new URLSearchParams(data.link)}`);
  mounted.setStateValue = setStateValue;
  // After Restart the component is ahead of Streamlit, whose data still names an earlier session.
  if (mounted.given !== data.opened) mounted.app.connect(data.session, mounted.remembered, data.first);
  Object.assign(mounted, { given: data.opened, remembered: null });
}
