// The chat box. After the run has ended it adds a turn. Before that, only its button starts a new run.

import { button, fill, h, set, view } from "./dom.js";
import { seen } from "./views.js";

/** @import { Controller } from "./controller.js" */

const SENT_TO = "loopscope-sent-to";

/** @param {Controller} app */
export function chatBox(app) {
  const input = h("textarea", { rows: 1, "aria-label": "Message" });
  const submit = h("button");
  const error = h("p.bad", { role: "alert" });
  let sending = false;
  let sentTo = app.host.base && sessionStorage.getItem(SENT_TO); // the step that the last message made

  const here = () => app.step?.id ?? app.session ?? "";
  const hasEnded = () => !app.step || (app.step.status === "finished" && !app.step.owner);
  const addsTurn = () => hasEnded() && Boolean(app.step || !app.state.waiting_input);
  // The question that a run opens with was not typed here, so replacing it before any step loses nothing.
  const replacesQuestion = () => !app.state.stepped && here() !== sentTo;

  async function send() {
    const text = input.value;
    input.focus();
    if (!text.trim() || sending) return;
    if (app.state.busy) return fill(error, "The run is still going. Your message stays here until it ends.");
    sending = true;
    try {
      await (addsTurn() ? app.drive({ do: "send", at: app.step?.id ?? null, text }) : app.restart(text));
      // Whatever was typed meanwhile stays.
      if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
      sentTo = here();
      sessionStorage.setItem(SENT_TO, sentTo);
      fill(error);
    } catch (problem) {
      fill(error, /** @type {Error} */ (problem).message);
    }
    sending = false;
    app.host.redraw();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === "Escape") input.blur();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (addsTurn() || replacesQuestion()) send();
    else if (input.value.trim() && !sending)
      fill(error, "Not sent: the run has not finished at this step. Continue it first, or choose New run.");
  }
  set(input, { onkeydown, oninput: () => fill(error) });

  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    send();
  };
  const waiting = view(h("p.row.waiting", { role: "status" }), () => {
    const kept = app.state.busy ? null : app.state.waiting_input;
    const after = kept && app.run.steps.get(kept.after);
    if (after) return offer(`“${kept?.summary}” waits after step ${after.number}.`, after);
    const waits = () =>
      here() === sentTo && (kept || (app.step?.status === "step" && !app.later && !app.state.busy));
    return seen(() => Boolean(waits())) && offer("Sent. It waits until you step or continue.");
  });
  const element = h("form.chat", { onsubmit }, waiting, error, h("div.row", input, submit));

  function placeholder() {
    const what = app.state.chat ? "message" : "input (JSON)";
    if (!app.step && addsTurn()) return `The first ${what}`;
    if (addsTurn() && app.state.waiting_input) return `Another ${what}, in place of the one that waits`;
    if (addsTurn()) return app.later ? `Another ${what}, on a new branch` : `Another ${what} on this thread`;
    return replacesQuestion() ? `Start with a different ${what}` : `The next ${what}, once this turn ends`;
  }

  let shown = "";
  function update() {
    const { step } = app;
    if (shown !== (step?.id ?? "")) fill(error);
    shown = step?.id ?? "";
    set(element, { hidden: !app.drivable });
    set(input, { placeholder: placeholder() });
    const sends = app.state.waiting_input ? "Replace" : "Send";
    set(fill(submit, addsTurn() ? sends : "New run"), { disabled: app.state.busy });
  }

  /**
   * @param {string} text
   * @param {import("./cursor.js").Step} [step] where the message waits, which may not be the shown step
   */
  function offer(text, step) {
    const run = () => (app.show(step), app.control("continue"));
    return [h("span.muted", text), button("Run it", run, { class: "link" })];
  }

  return { element, update };
}
