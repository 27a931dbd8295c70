// The lines above the diagram: errors, why the run stopped, and what the user may want to do about it.

import { checkDialog, standsAsChecked } from "./checking.js";
import { button, counted, h, view } from "./dom.js";
import { showTried, triedNotice } from "./tried.js";
import { seen } from "./views.js";

/** @import { Controller } from "./controller.js" */

const MOST_FILES = 4;

/** @param {string[]} files */
const fileList = (files) =>
  files.slice(0, MOST_FILES).join(", ") +
  (files.length > MOST_FILES ? ` and ${counted(files.length - MOST_FILES, "more file")}` : "");

/** @param {Controller} app */
export function notices(app) {
  /**
   * @param {string} kind
   * @param {string | false | null} text
   * @param {unknown[]} extra
   */
  const line = (kind, text, ...extra) =>
    text && h(`div.notice.${kind}`, { role: kind === "bad" ? "alert" : "status" }, h("span", text), extra);

  return view("div.notices", () => {
    const { state } = app;
    const isExplained = () => state.check?.status === "differs" && standsAsChecked(app);
    const note = seen(() => !(state.busy && app.following) && !isExplained() && app.place?.note) || "";
    const isLong = () => state.loading && state.loading[1] - state.loading[0] > 10 && !state.busy;
    const loading = seen(() => isLong() && state.loading);
    const [run, other] = state.other_run ?? ["", ""];
    const tried = seen(() => (app.step ? app.run.tried(app.step) : []));
    const check = () => button("Check against this run", () => checkDialog(app));
    // A check that has just ended has its own button, which compares with the old run again.
    const checkable = seen(() => state.stepped && !standsAsChecked(app));
    return [
      line("bad", app.problem),
      line("bad", app.error),
      line("bad", app.unusedClick),
      note && line(app.place?.reason === "error" ? "bad" : "warn", note),
      line("plain", state.notice),
      line(
        "plain",
        state.recording && `These steps come from the file ${state.recording}. Nothing has run.`,
        check(),
      ),
      line(
        "warn",
        tried.length > 0 && triedNotice(tried),
        button("What was tried", () => showTried(app.host.element, tried)),
      ),
      line(
        "warn",
        other,
        button("Show it", () => app.attempt(app.switchBy({ do: "open", run }))),
      ),
      line(
        "warn",
        state.elsewhere && "Another tab is driving this run.",
        button("Take over", () => app.tell({ do: "take over" })),
      ),
      line(
        "warn",
        state.changed.length > 0 &&
          `${fileList(state.changed)} changed. Choose Reload code to go on from the shown step with it.`,
        checkable && check(),
      ),
      loading &&
        line(
          "plain",
          `Reading steps: ${loading[0]} of ${loading[1]}`,
          h("progress", { max: loading[1], value: loading[0] }),
        ),
    ];
  });
}
