// Check against this run: the dialog that starts a check, and the panel that says what it found.

import { button, counted, fill, h, set, view } from "./dom.js";
import { seen, unseen } from "./views.js";

/** @import { Controller } from "./controller.js" */
/** @import { CheckView } from "./protocol.js" */

const TITLE = "Check against this run";
const WHAT_RUNS =
  "Replays this branch with today's code, as a new run, up to the first step that differs. " +
  "Its replies, results, requests, times and ids are served. Plain nodes really run.";
const KINDS = { running: "busy", same: "good", differs: "warn", stopped: "plain", failed: "bad" };
const WORD = /[\p{L}\p{N}]/u;

/** @param {Controller} app */
export function checkDialog(app) {
  const at = app.tip?.id;
  if (!at) return app.attempt(Promise.reject(new Error("This run has no steps to check. Start it first.")));
  const outcome = h("div.preview");
  let asked = false;
  const start = () => {
    if (asked) return;
    asked = true;
    fill(outcome, h("p.running", h("span.spinner"), "Loading the code"));
    app.switchBy({ do: "check", at }).then(
      () => dialog.close(),
      (error) => {
        asked = false;
        if (dialog.open) fill(outcome, h("pre.bad", { role: "alert" }, error.message));
        else app.attempt(Promise.reject(error));
      },
    );
  };
  const dialog = h(
    "dialog",
    { "aria-label": TITLE, onclose: () => dialog.remove() },
    h("h3", TITLE),
    h("p", WHAT_RUNS),
    outcome,
    h(
      "div.row",
      button("Check", start, { class: "primary" }),
      button("Close", () => dialog.close()),
    ),
  );
  app.host.element.append(dialog);
  dialog.showModal();
}

/**
 * Whether the run is where its check left it.
 * @param {Controller} app
 */
export function standsAsChecked({ state }) {
  return Boolean(state.check) && (state.check?.status === "running" || state.check?.end === state.place.at);
}

/** @param {Controller} app */
export function checkPanel(app) {
  const element = h("section.check", { "aria-label": "Check" });
  const [progress, count] = [h("progress"), h("span.muted")];
  /** @type {string | undefined} the session whose difference has been landed on; then the one that was closed */
  let landed,
    closed = "";

  /** @param {CheckView} check */
  const showDifference = (check) => app.show(app.run.steps.get(check.at));

  /** @param {CheckView} check */
  const goBack = async (check) => {
    await app.switchBy({ do: "open", run: check.against });
    const tip = app.run.steps.get(check.tip);
    app.show(tip, tip);
  };

  /** @param {CheckView} check */
  const goOn = (check) => {
    app.show(app.run.steps.get(check.end));
    app.control("continue");
  };

  /**
   * @param {CheckView} check
   * @param {{fresh: boolean, live: boolean, away: boolean}} now
   */
  function content(check, { fresh, live, away }) {
    const verdict = h("strong", { role: check.status === "failed" ? "alert" : "status" }, verdictOf(check));
    if (check.status === "running") {
      const stop = button("Stop the check", () => app.tell({ do: "cancel" }));
      return h("div.row", verdict, progress, count, stop);
    }
    const close = () => ((closed = app.run.session), update());
    const keys = `${check.keys.join(", ")} is not set, so the check had a stand-in for it.`;
    return [
      h(
        "div.row",
        verdict,
        away && button("Show that step", () => showDifference(check), { class: "link" }),
        h(
          "span.row.apart",
          live && button("Go on live from here", () => goOn(check), { class: "primary", title: GOING_ON }),
          button("Check again", () => app.attempt(app.switchBy({ do: "check", at: null })), { title: AGAIN }),
          button("Back to the old run", () => app.attempt(goBack(check))),
          button("×", close, { "aria-label": "Close the check's result" }),
        ),
      ),
      fresh && check.status === "differs" && bothSides(check),
      fresh && check.notes.map((note) => h("p", note)),
      live && check.keys.length > 0 && h("p", `${keys} A live call that uses it needs the real key.`),
    ];
  }

  function update() {
    const { state, run, step } = app;
    const { check } = state;
    set(element, { hidden: !check || closed === run.session });
    if (!check) return;
    if (check.status !== "running" && landed !== run.session) {
      landed = run.session;
      // Not within this redraw, which showing a step would enter again.
      if (standsAsChecked(app) && step?.id !== check.at) queueMicrotask(() => showDifference(check));
    }
    set(element, { class: `check ${KINDS[check.status]}` });
    set(progress, { max: check.total, value: check.same });
    fill(count, `${check.same} of ${counted(check.total, "step")}`);
  }

  view(element, () => {
    const { state, run } = app;
    // While it runs only its count changes, and drawing it anew would swallow a click on Stop.
    const isRunning = seen(() => state.check?.status === "running");
    const check = isRunning ? unseen(() => state.check) : state.check;
    if (!check || isRunning) return check && content(check, { fresh: true, live: false, away: false });
    const stands = seen(() => standsAsChecked(app));
    const away = seen(() => run.steps.has(check.at) && app.step?.id !== check.at);
    const live = stands && app.drivable && !state.busy && run.steps.get(check.end)?.status === "step";
    return content(check, { fresh: stands || !away, live, away });
  });

  return { element, update };
}

const GOING_ON = "Continue, with real model calls and tools";
const AGAIN = "Replay the old run once more, with the code as it is now. Plain nodes really run";

/** @param {CheckView} check */
function verdictOf({ status, same, total, headline }) {
  return {
    running: "Checking today's code",
    same: `The same: today's code does what the old run did, in ${total > 1 ? "all " : ""}${counted(total, "step")}.`,
    differs: `${headline}.`,
    stopped: `Stopped after ${same} of ${counted(total, "step")}, with no difference so far. The rest is unknown.`,
    failed: `The check could not go on. ${headline}`,
  }[status];
}

/**
 * Each side, with the part between their common beginning and their common end marked.
 * @param {CheckView} check
 */
function bothSides({ expected, got }) {
  const shortest = Math.min(expected.length, got.length);
  const isInAWord = (/** @type {number} */ at) => WORD.test(expected[at] ?? "") || isHalf(expected[at]);
  let [start, end] = [0, 0];
  while (start < shortest && expected[start] === got[start]) start++;
  while (start > 0 && isInAWord(start - 1)) start--;
  while (end < shortest - start && expected.at(-1 - end) === got.at(-1 - end)) end++;
  while (end > 0 && isInAWord(expected.length - end)) end--;
  const side = (/** @type {string} */ label, /** @type {string} */ text) => {
    const own = text.slice(start, text.length - end);
    const parts = [text.slice(0, start), own && h("mark", own), text.slice(text.length - end)];
    return h("div", h("span.muted", label), h("pre", { tabindex: 0, "aria-label": label }, parts));
  };
  return h("div.sides", side("The old run", expected), side("Today's code", got));
}

/** @param {string} [unit] of UTF-16 */
const isHalf = (unit = "") => unit >= "\ud800" && unit <= "\udfff";
