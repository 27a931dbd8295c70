// Keeps the server's answer to a question about the run up to date, for a view that shows it.

import { observed, seen, unseen, watch } from "./views.js";

/** @import { Controller } from "./controller.js" */
/** @import { Results, Still } from "./protocol.js" */

const PAUSE_MS = 400; // before the same question is asked again of a run that is going on

/**
 * It is asked while the element is on the page, and again when the question or the run has changed.
 * @template {Still} C
 * @param {Controller} app
 * @param {Element} element
 * @param {() => C | null} question
 * @returns {{value: Results[C["do"]] | undefined, error: string}} with no value until the answer is here
 */
export function answerTo(app, element, question) {
  const answer = observed({ value: /** @type {any} */ (undefined), error: "" });
  const last = observed({ question: "", spans: -1, isUnderWay: false, isResting: false });

  /** @param {C} command */
  async function ask(command) {
    const { question: asked } = last;
    const news = await app.ask(command).then(
      (value) => ({ value, error: "" }),
      (error) => ({ value: undefined, error: error.message }),
    );
    const isNew = JSON.stringify(news) !== JSON.stringify(answer);
    if (asked === last.question && isNew) Object.assign(answer, news);
    Object.assign(last, { isUnderWay: false, isResting: app.state.busy });
    if (last.isResting) setTimeout(() => ((last.isResting = false), app.host.redraw()), PAUSE_MS);
    app.host.redraw();
  }

  watch(element, () => {
    const text = seen(() => JSON.stringify(question()));
    if (text !== last.question) {
      Object.assign(last, { question: text, spans: -1, isResting: false });
      Object.assign(answer, { value: undefined, error: "" });
    }
    const [command, spans] = [JSON.parse(text), app.run.spans.entries];
    const isReading = seen(() => Boolean(app.state.loading) && !app.state.busy);
    if (!command || last.isUnderWay || last.isResting || last.spans === spans || isReading) return;
    Object.assign(last, { spans, isUnderWay: true });
    unseen(() => ask(command));
  });
  return answer;
}
