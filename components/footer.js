// @ts-nocheck
// Under the tabs: what is running, why the run goes where it goes, what stopped it, and the chat box.

import { chatBox } from "./chat.js";
import { button, counted, fold, h, nodeName, refill, set, sourceCode, view } from "./dom.js";
import { rerun } from "./fork_dialog.js";
import { interruptForm } from "./interrupts.js";
import { frameView, sourceLink } from "./sources.js";
import { seen } from "./views.js";
import { watchList } from "./watches.js";

const MOST_RUNNING = 6;

export function footer(app) {
  const isRunning = () => app.state.busy && app.following;
  const isSettled = () => Boolean(app.step?.values) && !isRunning();
  const live = view("div.live", () => (isRunning() || !app.state.busy) && progress(app.state));
  // Apart from the progress, which is drawn anew many times a second and would swallow a click.
  const stuck = view("div", () => {
    const { state } = app;
    if (state.runs_in?.slow_to_load) return endWorker(app, "Gives up loading the code. The run is kept.");
    return seen(() => state.cancelling && state.running.length > 0) && stuckNode(app);
  });
  const failures = view("div", () => {
    const { step } = app;
    return [
      step?.problem ? h("div.box.failure", step.problem) : step?.status === "error" && failure(app, step),
      Boolean(step?.unknown_next) && h("p.box", step.unknown_next),
    ];
  });
  const why = view("div.why", () => {
    if (!seen(isSettled)) return [];
    const isPast = seen(() => app.drivable && Boolean(app.later) && app.step.next.length > 0);
    return [reasons(app, app.step), isPast && button("Rerun from here", () => rerun(app))];
  });
  const questions = h("div");
  const stop = h("div", failures, questions);
  const chat = chatBox(app);
  const watches = watchList(app);
  const element = h("div.footer", h("div.scroll", stop, live, stuck, watches.element, why), chat.element);

  function update() {
    const { step, state } = app;
    set(stop, { hidden: !isSettled() });
    const failed = step?.status === "error";
    const asking = step?.questions?.length > 0 && (failed || step.status === "interrupt");
    const resumed = asking && state.attached && state.paused.includes(step.id);
    const asks = asking && !resumed;
    // Not by the items' numbers, which change with the server, while what was typed must stay.
    const asked = asks && step.questions.map(({ key, waiting }) => [key, waiting]);
    refill(questions, [step?.id, asked, resumed], () => [
      resumed && h("p.box", "Your program has resumed this call. The node that asked runs again next."),
      asks &&
        state.attached &&
        h("p.box", "Only your program can answer here. To try an answer, choose Copy to my runs."),
      asks && interruptForm(app, step),
    ]);
    if (asks) set(questions.querySelector("fieldset"), { disabled: !app.drivable });
    watches.update();
    chat.update();
  }

  return { element, update };
}

function progress({ busy, running, tokens, waiting_for: awaited }) {
  const where = busy ? "" : ", beside the paused subgraph";
  return [
    tokens.map(({ node, text }) => h("div.streaming", h("span.role", node), h("div.text", text))),
    running
      .slice(-MOST_RUNNING)
      .map(({ node, seconds }) =>
        h("p.running", h("span.spinner"), h("code", node), ` has run for ${seconds.toFixed(1)} s${where}`),
      ),
    running
      .filter(({ prompt }) => prompt)
      .map(({ node, prompt }) =>
        h("p.warn", `${node} waits at pdb's prompt in the terminal, at ${prompt}. Type c there to go on.`),
      ),
    running.length > MOST_RUNNING &&
      h("p.muted", `and ${counted(running.length - MOST_RUNNING, "more task")}`),
    busy && awaited && h("p.warn", `Waiting for ${awaited}.`),
  ];
}

function stuckNode(app) {
  const waits = "A sync node cannot be stopped, so it runs to its end first. Async nodes stop at once.";
  if (!app.state.runs_in?.worker) return h("p.warn", waits);
  const effect =
    "Stops it now, with any other run's node in that process, but not a program that it started. " +
    "Every step so far is kept.";
  return h("div.box", h("p.warn", waits), endWorker(app, effect));
}

function endWorker(app, effect) {
  const end = button("End the worker", () => app.tell({ do: "end worker" }));
  return h("div.row", end, h("span.muted", effect));
}

function reasons(app, step) {
  return h(
    "div.reasons",
    step.why.map(app.run.value).map(({ node, text, source }) => {
      const line = [h("b", node === "__end__" ? "Why it stopped: " : `Why ${nodeName(node)}: `), `${text}.`];
      return source
        ? fold(line, () => [h("p.muted", `${source.name}, `, sourceLink(app, source)), sourceCode(source)])
        : h("p", line);
    }),
  );
}

function failure(app, step) {
  const { kind, message, hint, frames = [] } = app.run.value(step.failure);
  const retry = () => app.attempt(app.driveWithConsent({ do: "retry", at: step.id }, "Retry anyway"));
  const own = frames.filter((one) => one.user);
  const variables = Number.isInteger(step.locals) ? app.run.value(step.locals) : [];
  const frame = (one) =>
    frameView(app, one, locals(Object.entries(variables[frames.indexOf(one)] ?? {}), one === own.at(-1)));
  return h(
    "div.box.failure",
    { role: "alert" },
    h("pre", h("b", kind && `${kind}: `), message),
    hint && h("p", hint),
    own.map(frame),
    frames.length > own.length &&
      fold(`Whole traceback (${counted(frames.length, "frame")})`, () => frames.map(frame)),
    app.drivable &&
      h(
        "div.row",
        button("Retry", retry, { class: "primary" }),
        h("span.muted", "The state above is intact. Each node that did not finish starts over."),
      ),
  );
}

function locals(variables, open) {
  const rows = () =>
    h(
      "div.locals",
      variables.map(([name, text]) => [h("code.muted", name), h("code.value", text)]),
    );
  return variables.length > 0 && fold(counted(variables.length, "local variable"), rows, open);
}
