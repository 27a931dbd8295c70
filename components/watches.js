// Watch expressions. The browser keeps the list, and the server works out their values at a step.

import { badge, button, fill, fold, h, set } from "./dom.js";

/** @import { Controller } from "./controller.js" */
/** @import { Step } from "./cursor.js" */
/** @import { Result } from "./protocol.js" */

const KEPT = "loopscope-watches";
const MOST_WATCHES = 20;
const MOST_STEPS = 200;

/** @returns {string[]} */
const watches = () => JSON.parse(localStorage.getItem(KEPT) ?? "[]");

/**
 * @param {Controller} app
 * @param {string[]} expressions
 */
function keep(app, expressions) {
  localStorage.setItem(KEPT, JSON.stringify([...new Set(expressions)]));
  app.host.redraw();
}

/** @param {Result} result */
const shown = ({ value, error }) => (error ? h("span.bad", error) : h("code.value", value));

/**
 * The form that adds one.
 * @param {Controller} app
 */
export function watchForm(app) {
  const input = h("input.condition", {
    type: "text",
    required: true,
    placeholder: "an expression to watch, e.g. messages[-1].content",
    "aria-label": "Watch expression",
    spellcheck: "false",
  });
  const error = h("p.bad", { role: "alert" });
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const full = watches().length >= MOST_WATCHES;
    fill(error, full && `There can be ${MOST_WATCHES} watches. Remove one first.`);
    if (full || !input.value.trim()) return;
    keep(app, [...watches(), input.value.trim()]);
    input.value = "";
  }
  return h("form.watching", { onsubmit }, h("div.row", input, h("button", "Watch")), error);
}

/**
 * Each watch with its value at the shown step. It stays in sight whichever pane is open.
 * @param {Controller} app
 */
export function watchList(app) {
  const element = h("div.watches");
  let asking = false;

  /**
   * @param {Step[]} steps
   * @param {string[]} expressions
   */
  const values = (steps, expressions) =>
    app.ask({ do: "watch", steps: steps.map((step) => step.id), expressions });

  /** @param {string} expression */
  function history(expression) {
    const [list, steps] = [h("div", "Loading…"), app.branch.slice(-MOST_STEPS)];
    values(steps, [expression]).then(
      (found) =>
        fill(
          list,
          steps.map((step, index) =>
            h(
              "div.row",
              button(`step ${step.number}`, () => app.show(step), { class: "link" }),
              shown(found[index][0]),
            ),
          ),
        ),
      (error) => fill(list, error.message),
    );
    return list;
  }

  /**
   * @param {string} expression
   * @param {Result} now
   * @param {Result} [before]
   */
  function row(expression, now, before) {
    const changed = before && JSON.stringify(before) !== JSON.stringify(now);
    const others = () => watches().filter((other) => other !== expression);
    const summary = [h("code", expression), " = ", shown(now), " ", changed && badge("changed", "changed")];
    return h(
      "div.watch",
      set(
        fold(summary, () => history(expression)),
        { "data-watch": expression },
      ),
      button("Remove", () => keep(app, others()), {
        class: "link",
        "aria-label": `Remove the watch ${expression}`,
      }),
    );
  }

  let answered = "";

  async function update() {
    const [step, expressions] = [app.step, app.live ? watches() : []];
    const key = JSON.stringify([app.session, step?.id, expressions]);
    // A value is never shown beside a step that it is not of.
    set(element, { "data-stale": key !== answered });
    if (asking || key === answered || (app.state.busy && app.following)) return;
    asking = true;
    const steps = step ? [step, app.run.parent(step)].filter(Boolean) : [];
    const [now, before] =
      steps.length && expressions.length
        ? await values(steps, expressions).catch(({ message }) => [
            expressions.map(() => ({ error: message })),
          ])
        : [];
    fill(element, now && expressions.map((one, index) => row(one, now[index], before?.[index])));
    [asking, answered] = [false, key];
    update();
  }
  return { element, update };
}
