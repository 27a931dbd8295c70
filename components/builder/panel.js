// The sidebar's form: for a loop, for the node or edge that is selected, or else for the whole graph.

import { button, fill, h, refill, set } from "../dom.js";
import { field } from "./fields.js";
import { icon } from "./icons.js";
import { levelOf } from "./protocol.js";
import { store } from "./store.js";

/** @import { Control } from "./fields.js" */
/** @import { Item, LoopView } from "./protocol.js" */

const FOCUSABLE = ":is(input, select, textarea, button):enabled";

const [heading, body] = [h("h3"), h("div.form")];
const back = button("‹ Graph", () => store.select(null), { class: "link", "aria-label": "Whole graph" });
/** @param {"undo" | "redo"} move @param {string} label */
const mover = (move, label) =>
  button(icon(move), () => store.send({ do: move }), { "aria-label": label, title: label });
const [undo, redo] = [mover("undo", "Undo"), mover("redo", "Redo")];
const moves = h("div.bar", undo, redo); // a graph has these in its palette
const refusal = h("div.wrong", { role: "alert", "data-wrong": "fault" });
const element = h(
  "section.properties",
  {
    "aria-label": "Properties",
    onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === "Escape" && store.focus("diagram"),
  },
  h("header", heading, back, moves),
  refusal,
  body,
);
/** @type {Map<string, Control>} kept from one edit to the next, so that the focus and typed text are too */
let controls = new Map();
/** @type {Map<string, boolean>} the groups that the user has opened or closed */
const opened = new Map();

/**
 * Streamlit calls this again whenever the data changes.
 * @param {{parentElement: HTMLElement, data: LoopView, setStateValue: (name: string, value: number) => void}} host
 */
export function mount({ parentElement, data, setStateValue }) {
  if (element.parentNode !== parentElement) parentElement.append(element);
  store.redrawPage = () => setStateValue("redraw", Date.now());
  store.show(data);
}

function drawForm() {
  if (!store.shown) return;
  const { form, can_undo: canUndo, can_redo: canRedo } = store.shown;
  const { selected, card } = store.view ?? {};
  set(element, { "aria-busy": store.pending > 0 && "true" });
  set(moves, { hidden: Boolean(store.view) });
  set(undo, { disabled: !canUndo });
  set(redo, { disabled: !canRedo });
  const why = store.view ? "" : store.refusal; // a graph's is on its diagram
  refill(refusal, why, () => why);
  refill(heading, [form.icon, form.title], () => [icon(form.icon), h("span", form.title)]);
  set(back, { hidden: !selected });
  const old = controls;
  controls = new Map();
  /** @param {Item} item */
  const draw = (item) => {
    const key = `${item.kind} ${item.id}`;
    const control = old.get(key) ?? CONTAINERS[item.kind]?.(item) ?? field(item, form.title);
    controls.set(key, control);
    control.update(item);
    set(control.element, { "data-chosen": item.id === card });
    // Most controls are in closed groups, and drawing those would slow every toggle.
    const inside = control.element.matches("details:not([open])") ? [] : item.items;
    if (item.kind in CONTAINERS)
      fill(control.element.querySelector(".inner") ?? control.element, inside.map(draw));
    return control.element;
  };
  fill(body, form.items.map(draw));
}

/** @type {(item: Item) => boolean} */
const hasProblem = (item) => item.problems.length > 0 || item.items.some(hasProblem);

/** @param {string} selector */
const plain =
  (selector) =>
  (/** @type {Item} */ { id }) => ({ element: h(selector, { "data-field": id }), update() {} });

/** @type {Record<string, (item: Item) => Control>} */
const CONTAINERS = {
  card: plain("div.card"),
  bar: plain("div.bar"),
  note() {
    const element = h("div.note", h("p"), h("div.inner"));
    /** @param {Item} item */
    const update = ({ label, problems }) => {
      const said = problems.map(({ text }) => text).join(" ") || label;
      refill(element.firstChild, said, () => said);
      set(element, { "data-wrong": levelOf(problems) });
    };
    return { element, update };
  },
  notice() {
    const element = h("div.notice", { role: "status" }, h("div"), h("div.inner"));
    /** @param {Item} item */
    const update = ({ label, value }) =>
      refill(element.firstChild, [label, value], () => [
        label,
        h(
          "ul",
          value.map((/** @type {string} */ line) => h("li", line)),
        ),
      ]);
    return { element, update };
  },
  row: plain("div.cells"),
  table({ options, label }) {
    const heads = options.map((column) => h("span", column.label));
    const element = h(
      "div.table",
      { role: "group", "aria-label": label },
      h("div.heads", heads),
      h("div.inner"),
    );
    element.style.setProperty("--columns", options.map((column) => column.value).join(" "));
    return { element, update: ({ items }) => set(element, { hidden: !items.length }) };
  },
  group({ id, label }) {
    const state = h("span.muted");
    let hadProblem = false;
    /** @param {MouseEvent} event */
    const onclick = (event) => {
      event.preventDefault();
      opened.set(id, !element.open);
      drawForm();
    };
    const summary = h("summary", { onclick }, label, state);
    const element = h("details", summary, h("div.inner"));
    /** @param {Item} item */
    const update = (item) => {
      refill(state, item.about, () => item.about);
      if (hasProblem(item) && !hadProblem) opened.set(id, true);
      hadProblem = hasProblem(item);
      element.open = opened.get(id) ?? item.value;
    };
    return { element, update };
  },
};

/** @param {string} place */
function focus(place) {
  const holder =
    place === "form"
      ? (body.querySelector("[data-chosen]") ?? body.querySelector(".item[data-wrong]") ?? body)
      : body.querySelector(`[data-field="${CSS.escape(place)}"]`);
  const control = holder?.querySelector(FOCUSABLE);
  control?.focus();
  if (control instanceof HTMLInputElement) control.select();
}

store.addEventListener("change", drawForm);
store.addEventListener("focus", (event) => focus(/** @type {CustomEvent} */ (event).detail));
