// Under the tabs: what is running, why the run goes where it goes, what stopped it, and the chat box.

import { button, counted, fill, fold, h, nodeName, refill, set, sourceCode } from "./dom.js";
import { rerun } from "./editor.js";
import { interruptForm } from "./interrupts.js";

export function footer(app) {
  const [live, stop, why] = [h("div.live"), h("div"), h("div.why")];
  const chat = chatBox(app);
  const element = h("div.footer", h("div.scroll", stop, live, why), chat.element);

  function update() {
    const { run, step, state } = app;
    const running = state.busy && app.following;
    const settled = Boolean(step?.values) && !running;
    fill(live, running && progress(state));
    set(stop, { hidden: !settled });
    refill(
      stop,
      [
        step?.id,
        step?.status,
        step?.failure,
        step?.interrupts,
        Boolean(step && run.outcome(step)),
        app.drivable,
      ],
      () => {
        if (step?.problem) return h("div.box.failure", step.problem);
        if (step?.status === "error") return failure(app, run.value(step.failure));
        return step?.status === "interrupt" && interruptForm(app, step);
      },
    );
    const past = settled && app.drivable && Boolean(app.later) && step.next.length > 0;
    refill(
      why,
      [settled && step.id, past],
      () => settled && [reasons(run, step), past && button("Rerun from here", () => rerun(app))],
    );
    chat.update();
  }

  return { element, update };
}

function progress({ running = [], tokens = [], cancelling }) {
  return [
    tokens.map(({ node, text }) => h("div.streaming", h("span.role", node), h("div.text", text))),
    running.map(({ node, seconds }) =>
      h("p.running", h("span.spinner"), h("code", node), ` has run for ${seconds.toFixed(1)} s`),
    ),
    cancelling &&
      running.length > 0 &&
      h("p.warn", "A sync node cannot be stopped, so it runs to its end first. Async nodes stop at once."),
  ];
}

function reasons(run, step) {
  return h(
    "div.reasons",
    step.why.map(run.value).map(({ node, text, source }) => {
      const line = [h("b", node === "__end__" ? "Why it stopped: " : `Why ${nodeName(node)}: `), `${text}.`];
      return source
        ? fold(line, () => [
            h("p.muted", `${source.name}, ${source.file}:${source.line}`),
            sourceCode(source),
          ])
        : h("p", line);
    }),
  );
}

function failure(app, { kind, message, hint, frames = [] }) {
  const frame = (one) =>
    h("div.frame", h("span.muted", `${one.file}:${one.line} in ${one.function}`), h("code", one.code));
  const own = frames.filter((one) => one.user);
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
        button("Retry", () => app.advance("step"), { class: "primary" }),
        h("span.muted", "The state above is intact. Finished tasks do not run again."),
      ),
  );
}

/** After the run has ended it adds a turn; before that it starts a new run. */
function chatBox(app) {
  const input = h("textarea", { rows: 1, "aria-label": "Message" });
  const send = h("button");
  const error = h("p.bad", { role: "alert" });
  const continues = () => !app.step || (app.step.status === "finished" && !app.step.owner);
  const onsubmit = (event) => {
    event.preventDefault();
    const text = input.value;
    if (!text.trim() || send.disabled) return;
    const sent = () => {
      fill(error);
      if (input.value === text) input.value = "";
      input.blur(); // so that the stepping keys work
    };
    (continues() ? app.drive({ do: "send", text }) : app.restart(text)).then(sent, (problem) =>
      fill(error, problem.message),
    );
  };
  input.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && onsubmit(event),
  );
  const element = h("form.chat", { onsubmit }, error, h("div.row", input, send));

  function update() {
    const what = app.state.chat ? "message" : "input (JSON)";
    const placeholder = !app.step
      ? `The first ${what}`
      : continues()
        ? `Another ${what} on this thread`
        : `Start a new run with a different ${what}`;
    set(element, { hidden: !app.drivable });
    set(input, { placeholder });
    set(fill(send, continues() ? "Send" : "New run"), { disabled: Boolean(app.state.busy) });
  }

  return { element, update };
}
