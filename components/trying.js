// The Try it dialog: a column for each variant of a model call, with its edits above its replies.

import { badge, button, counted, fill, h, refill, set } from "./dom.js";
import { earlierRounds, sampleCard, tally } from "./samples.js";
import { areTheSame, MOST_SAMPLES } from "./trial.js";

/** @import { Controller } from "./controller.js" */
/** @import { Part, SampleView } from "./protocol.js" */
/** @import { Use } from "./samples.js" */
/** @import { Trial, Variant } from "./trial.js" */
/** @typedef {{node: string, model: string, recorded: SampleView}} Subject */

const SETTINGS = ["model", "temperature"];
/** @type {Record<string, string>} */
const HINTS = { system: "None was sent", temperature: "default" };

/**
 * @param {Controller} app
 * @param {Trial} trial
 * @param {Subject} subject
 */
export async function tryIt(app, trial, { node, model, recorded }) {
  const dialog = h("dialog.trying", { "aria-label": "Try it", onclose: () => dialog.remove() });
  const close = button("Close", () => dialog.close(), { class: "apart" });
  const heading = h("h3", "Try it", h("span.muted", h("code", node), ` called ${model}`), close);
  app.host.element.append(fill(dialog, heading, h("p.muted", { role: "status" }, "Looking for the model…")));
  dialog.showModal();
  try {
    await trial.load();
  } catch (error) {
    fill(dialog, heading, h("p.bad", { role: "alert" }, /** @type {Error} */ (error).message));
    return;
  }
  if (!dialog.open) return;
  // Closed first, so that Pause and Cancel are in reach while the step runs.
  const view = form(trial, recorded, app.drivable ? (sample) => (dialog.close(), trial.use(sample)) : null);
  trial.changed = () => dialog.open && view.update();
  set(fill(dialog, heading, view.element), { "data-ready": true });
  view.focusOn(trial.variants.at(-1));
}

/**
 * @param {Trial} trial
 * @param {SampleView} recorded
 * @param {Use} use
 */
function form(trial, recorded, use) {
  /** @type {Map<Variant, ReturnType<typeof column>>} */
  const columns = new Map();
  const grid = h("div.variants");
  const oninput = () => update();
  const times = h("input", { type: "number", min: 1, max: MOST_SAMPLES, required: true, value: trial.times });
  const onchange = () => {
    const key = more.value;
    trial.shown.add(key);
    update();
    focusOn(trial.variants.at(-1), key);
  };
  const more = partPicker(trial, onchange);
  const add = button("Add a variant", () => (trial.add(), update(), focusOn(trial.variants.at(-1))));
  const submit = h("button.primary", { title: "Ctrl+Enter" });
  const stop = button("Stop", () => (trial.stop(), times.focus()));
  const status = h("span.muted", { role: "status" });

  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (trial.included.length && !trial.waiting) trial.start();
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter") return;
    // Enter in a field would submit the form, and that costs tokens.
    if (event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) event.preventDefault();
    if ((event.ctrlKey || event.metaKey) && !event.repeat) element.requestSubmit();
  };
  const element = h(
    "form",
    { oninput, onsubmit, onkeydown },
    trial.notes.map((note) => h("p.warn", note)),
    h("div.row", more.element, add),
    grid,
    h("div.row", h("label", "Samples of each", times), submit, stop, status),
  );

  /**
   * @param {Variant | undefined} variant
   * @param {string} [key]
   */
  function focusOn(variant, key = [...trial.shown].at(-1)) {
    update();
    if (variant && key) columns.get(variant)?.focus(key);
  }

  function update() {
    const remove = (/** @type {Variant} */ variant) => () => (trial.remove(variant), update(), add.focus());
    for (const variant of trial.variants) {
      const fixed = variant === trial.variants[0];
      if (!columns.has(variant))
        columns.set(variant, column(trial, variant, use, fixed ? { recorded } : { remove: remove(variant) }));
    }
    fill(
      set(grid, { style: `--rows: ${trial.shown.size + 2}` }),
      trial.variants.map((variant) => columns.get(variant)?.update()),
    );
    more.update();
    const isValid = times.validity.valid;
    if (isValid) trial.times = times.valueAsNumber;
    const calls = counted(trial.included.length * trial.times, "model call");
    // Not `disabled`, which would take the focus away.
    set(submit, { "aria-disabled": String(!isValid || !trial.included.length || trial.waiting > 0) });
    fill(submit, isValid ? `Sample: ${calls}` : "Sample");
    set(stop, { hidden: !trial.waiting });
    const text = isValid ? progress(trial) : `Choose 1 to ${MOST_SAMPLES} samples.`;
    if (status.textContent !== text) fill(status, text);
  }

  return { element, update, focusOn };
}

/** @param {Trial} trial */
function progress({ underway, waiting, included }) {
  if (underway) return `${counted(underway, "call")} under way${waiting ? `, ${waiting} to come` : ""}.`;
  return included.length ? "Only the model is called. No tool or node runs." : "Tick a variant to sample.";
}

/**
 * Arrow keys change a closed list's value, so with them a choice counts only on Enter.
 * @param {Trial} trial
 * @param {() => void} chosen
 */
function partPicker(trial, chosen) {
  let browsing = false;
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    browsing = !["Enter", " ", "Tab"].includes(event.key) && !event.altKey;
    if (event.key !== "Enter" || !element.value) return;
    event.preventDefault();
    chosen();
  };
  const element = h("select", {
    "aria-label": "Also edit",
    onkeydown,
    onkeyup: () => (browsing = false),
    onchange: () => !browsing && element.value && chosen(),
  });
  const update = () =>
    refill(element, trial.shown.size, () => [
      h("option", { value: "" }, "Also edit a message or a tool…"),
      trial.parts
        .filter(({ key }) => !trial.shown.has(key) && !SETTINGS.includes(key))
        .map(({ key, label, text }) =>
          h("option", { value: key }, `${label}: ${text.slice(0, 50) || "(empty)"}`),
        ),
    ]);
  return {
    element,
    update,
    get value() {
      return String(element.value);
    },
  };
}

/**
 * @param {Trial} trial
 * @param {Variant} variant
 * @param {Use} use
 * @param {{recorded?: SampleView, remove?: () => void}} kind the first column has the recorded reply
 */
function column(trial, variant, use, { recorded, remove }) {
  /** @type {Map<string, ReturnType<typeof field>>} */
  const fields = new Map();
  /** @type {Map<SampleView, HTMLElement>} kept, so that the focus stays while more replies arrive */
  const cards = new Map();
  const include = h("input", {
    type: "checkbox",
    checked: variant.included,
    "aria-label": `Sample ${variant.name}`,
    oninput: () => (variant.included = include.checked),
  });
  const heading = h(
    "h4",
    h("label", include, variant.name),
    remove && button("Remove", remove, { class: "link apart" }),
  );
  const [settings, summary, earlier, replies] = [h("div.settings"), h("div"), h("div"), h("div.replies")];
  const own = recorded && h("div", h("p.muted", "The run's reply"), sampleCard(recorded, null));
  const element = h("section.variant", { "aria-label": variant.name });

  /** @param {string} key */
  function fieldOf(key) {
    const part = trial.parts.find((one) => one.key === key);
    if (part && !fields.has(key)) fields.set(key, field(part, variant, Boolean(recorded)));
    return fields.get(key)?.element;
  }

  function update() {
    const round = variant.rounds.at(-1);
    const [samples, before] = [round?.samples ?? [], variant.rounds.slice(0, -1)];
    const stale = round && samples.length > 0 && !areTheSame(round.edits, variant.edits);
    const coming = round ? round.underway + trial.waitingIn(round) : 0;
    refill(summary, [samples.map((one) => one.id), stale, coming, round?.problem, round?.unsent], () => [
      stale && h("p.warn", "Edited since these replies."),
      round?.problem && h("p.bad", { role: "alert" }, round.problem),
      tally(samples),
      coming > 0 && h("p.busy", `Waiting for ${coming} more…`),
      Boolean(round?.unsent) && h("p.muted", `Stopped: ${counted(round?.unsent, "call")} not made.`),
    ]);
    const answered = before.filter((one) => one.samples.length);
    refill(
      earlier,
      answered.map((one) => one.samples.map(({ id }) => id)),
      () => earlierRounds(answered, use),
    );
    for (const one of samples) if (!cards.has(one)) cards.set(one, sampleCard(one, use));
    fill(
      replies,
      summary,
      samples.map((one) => cards.get(one)),
      earlier,
      own,
    );
    return fill(
      element,
      heading,
      [...trial.shown].map((key) => fieldOf(key) ?? h("div")),
      fill(settings, SETTINGS.map(fieldOf)),
      replies,
    );
  }

  return { update, focus: (/** @type {string} */ key) => fields.get(key)?.input.focus() };
}

/**
 * @param {Part} part
 * @param {Variant} variant
 * @param {boolean} readonly
 */
function field({ key, label, text }, variant, readonly) {
  const mark = badge("edited", "changed");
  const oninput = () => {
    // A text area gives every line break as \n.
    if (input.value === text.replaceAll(/\r\n?/g, "\n")) delete variant.edits[key];
    else variant.edits[key] = input.value;
    set(mark, { hidden: !(key in variant.edits) });
  };
  const rows = Math.min(Math.max(text.split("\n").length, Math.ceil(text.length / 40), 3), 8);
  const input = h(SETTINGS.includes(key) ? "input" : "textarea", {
    value: variant.edits[key] ?? text,
    "aria-label": label,
    placeholder: HINTS[key],
    spellcheck: "false",
    rows,
    readonly,
    oninput,
  });
  set(mark, { hidden: !(key in variant.edits) });
  return { input, element: h("label.field", h("span", label, " ", mark), input) };
}
