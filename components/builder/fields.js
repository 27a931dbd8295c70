// The controls of the sidebar's form. The server says which there are, and gets back what was typed or chosen.

import { button, fill, h, refill, set } from "../dom.js";
import { serverIsBack } from "./outage.js";
import { levelOf } from "./protocol.js";
import { store } from "./store.js";

/** @import { Item, Option } from "./protocol.js" */
/**
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {(item: Item) => void} update
 * @typedef {(value: unknown) => Promise<boolean>} Send gives whether the value was accepted
 */

const NOT_APPLIED =
  "This was not applied while the server was away. Press Ctrl+Enter in the field to apply it.";

/** @type {Map<string, {typed: string, over: string, why: string}>} text that was refused, until it is put right */
const refused = new Map();

/**
 * One control, with its label, its help and its problems.
 * @param {Item} first
 * @param {string} title of the form, which names the part that this belongs to
 * @returns {Control}
 */
export function field(first, title) {
  const name = `${title}\n${first.id}`;
  let item = first;
  let why = "";
  let isRetyped = false; // since it was refused. The reason stays in sight, and is no longer about this text
  const [caption, about, problems] = [
    h("span.caption"),
    h("small.about"),
    h("div.wrong", { role: "status" }),
  ];

  /** @type {Send} */
  async function send(value) {
    const answer = await store.send({ do: "set", field: item.id, value });
    say(answer.refused ?? "", value);
    if (answer.unreachable) {
      const again = item.kind in KINDS ? "" : NOT_APPLIED;
      serverIsBack().then(() => why === answer.refused && say(again, value));
    }
    // What took the focus away may have been a click on another node.
    if (why) store.settled.then(() => element.isConnected || store.refuse(`${item.label}: ${why}`));
    return !why;
  }

  /**
   * @param {string} reason why the value is not used
   * @param {unknown} value
   */
  function say(reason, value) {
    [why, isRetyped] = [reason, false];
    if (why && typeof value === "string") refused.set(name, { typed: value, over: item.value, why });
    else refused.delete(name);
    update(item);
  }

  /** @param {Event} event */
  function retyped({ target }) {
    isRetyped = true;
    set(target, { "aria-invalid": null });
  }

  const kept = refused.get(name)?.over === item.value ? refused.get(name) : undefined;
  why = kept?.why ?? "";
  const control = (KINDS[item.kind] ?? text)(item, send, kept?.typed);
  const labelled = ["chips", "segments", "button"].includes(item.kind) ? "div" : "label";
  const element = h(
    `div.item.${item.kind}`,
    { "data-field": item.id, oninput: retyped },
    h(labelled, item.kind !== "button" && caption, control.element),
    problems,
    about,
  );

  /** @param {Item} given */
  function update(given) {
    if (JSON.stringify(given.value) !== JSON.stringify(item.value)) why = "";
    item = given;
    const wrong = why ? [{ text: why, blocks: true }] : item.problems;
    refill(caption, item.label, () => item.label);
    refill(about, item.about, () => item.about);
    refill(problems, wrong, () => wrong.map((one) => h("p", one.text)));
    set(element, { "data-wrong": levelOf(wrong) });
    for (const input of element.querySelectorAll("[spellcheck]"))
      set(input, { "aria-invalid": why && !isRetyped ? "true" : null });
    control.update(item);
  }

  return { element, update };
}

/**
 * @param {Item} item
 * @param {Send} send
 * @param {string} [typed]
 * @returns {Control}
 */
function text(item, send, typed) {
  const long = ["lines", "json", "expression"].includes(item.kind);
  const list = h("datalist", { id: `list ${item.id}` });
  /** @type {HTMLInputElement} */
  const input = h(long ? "textarea" : "input", {
    spellcheck: "false",
    autocomplete: "off",
    list: !long && list.id,
    value: typed ?? item.value,
    "data-sent": typed === undefined,
    oninput: () => set(input, { "data-sent": false }),
    onchange: commit,
    onkeydown(/** @type {KeyboardEvent} */ event) {
      // An expression wraps, but is one line.
      const ends = !long || item.kind === "expression" || event.ctrlKey || event.metaKey;
      if (event.key !== "Enter" || !ends) return;
      event.preventDefault();
      commit();
    },
  });
  let known = item.value;
  let [sending, sent] = [0, ""];

  async function commit() {
    const { value } = input;
    if (input.hasAttribute("data-sent") || (sending && value === sent)) return; // by Enter, and now it is left
    sent = value;
    sending++;
    const accepted = await send(value);
    sending--;
    if (accepted && input.value === value) set(input, { "data-sent": true, value: known });
  }

  return {
    element: h("span.control", input, list),
    update({ value, label, hint, disabled, options }) {
      // What is being typed stays, and so does refused text unless the value under it has changed.
      const isTyping = sending > 0 || (input.matches(":focus") && !input.hasAttribute("data-sent"));
      if (value !== known && !isTyping) set(input, { value, "data-sent": true });
      known = value;
      set(input, { "aria-label": label, placeholder: hint, disabled });
      refill(list, options, () => options.map((one) => h("option", { value: one.value }, one.label)));
    },
  };
}

/**
 * @param {Item} _
 * @param {Send} send
 * @returns {Control}
 */
function toggle(_, send) {
  const element = h("input", { type: "checkbox", role: "switch", onchange: () => send(element.checked) });
  /** @param {Item} item */
  const update = ({ value, label, disabled }) =>
    set(element, { "aria-label": label, disabled, ...(store.pending ? {} : { checked: value }) });
  return { element, update };
}

/**
 * @param {Item} _
 * @param {Send} send
 * @returns {Control}
 */
function select(_, send) {
  const element = h("select", { onchange: () => send(element.value) });
  let shown = "";
  return {
    element,
    update({ value, label, disabled, options }) {
      refill(element, options, () => options.map((one) => h("option", { value: one.value }, one.label)));
      if (!store.pending || shown !== value) element.value = shown = value;
      set(element, { "aria-label": label, disabled });
    },
  };
}

/**
 * One of a few, or any of them. With a hint, others can be typed.
 * @param {Item} first
 * @param {Send} send
 * @returns {Control}
 */
function buttons(first, send) {
  const many = first.kind === "chips";
  /** @type {string[]} */
  let chosen = [];
  /** @type {Map<string, HTMLElement>} */
  const made = new Map();
  /** @param {string} value */
  const pick = (value) => {
    chosen = chosen.includes(value) ? chosen.filter((one) => one !== value) : [...chosen, value];
    return send(many ? chosen : value);
  };
  const onchange = async () => {
    const typed = other.value.trim();
    other.value = ""; // at once, for the next one to be typed
    if (typed && !chosen.includes(typed) && !(await pick(typed))) other.value ||= typed;
  };
  const other = h("input", {
    "aria-label": `${first.label}: another`,
    spellcheck: "false",
    onchange,
  });
  const element = h("div.choices", { role: "group" });
  return {
    element,
    update({ value, label, disabled, options, hint }) {
      if (!store.pending || !made.size) chosen = many ? value : [value];
      /** @param {Option} option */
      const entry = (option) => {
        const one = made.get(option.value) ?? button("", () => pick(option.value));
        refill(one, option.label, () => option.label);
        made.set(option.value, one);
        const pressed = many ? chosen.includes(option.value) : option.value === value;
        return set(one, { "aria-pressed": String(pressed), disabled, title: option.about || null });
      };
      fill(element, options.map(entry), hint && set(other, { placeholder: hint, disabled }));
      set(element, { "aria-label": label });
    },
  };
}

/**
 * @param {Item} _
 * @param {Send} send
 * @returns {Control}
 */
function action(_, send) {
  // The second half of a double click would land on the row that has moved up.
  const element = button("", (/** @type {MouseEvent} */ event) => event.detail < 2 && send(null));
  return {
    element,
    update({ value, label, disabled, hint }) {
      refill(element, [value, label], () => value || label);
      set(element, { "aria-label": label, title: hint || label, disabled, class: value && "sign" });
    },
  };
}

/** @type {Record<string, (item: Item, send: Send, typed?: string) => Control>} any other kind is text */
const KINDS = { toggle, select, segments: buttons, chips: buttons, button: action };
