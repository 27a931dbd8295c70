// The builder's main toggles. A click is one request, whose answer goes straight to the debugger.

import { h, refill } from "./dom.js";
import { showRun } from "./main.js";

/**
 * @typedef {{option: string, label: string, about: string, on: boolean}} Toggle
 * @typedef {{workspace: string, changes: number, toggles: Toggle[]}} Shown
 * @typedef {{parentElement: HTMLElement, data: Shown, setStateValue: (name: string, value: number) => void}} Host
 */

const element = h("div.toggles");
/** @type {Map<string, {input: HTMLInputElement, about: HTMLElement}>} */
const rows = new Map();
/** @type {Host} */
let host;
/** @type {Shown} */
let shown;
let queue = Promise.resolve();
let pending = 0;

/**
 * Streamlit calls this again whenever the data changes.
 * @param {Host} given
 */
export function mount(given) {
  host = given;
  if (element.parentNode !== host.parentElement) host.parentElement.append(element);
  show(host.data);
}

/** @param {Shown} data */
function show(data) {
  if (shown?.workspace !== data.workspace || data.changes >= shown.changes) shown = data;
  for (const toggle of shown.toggles) {
    const { input, about } = rows.get(toggle.option) ?? addRow(toggle);
    if (!pending) input.checked = toggle.on; // a click that is on its way stays as the user left it
    refill(about, toggle.about, () => toggle.about);
  }
}

/** @param {Toggle} toggle */
function addRow({ option, label }) {
  const onchange = () => flip(option, row.input.checked);
  const input = h("input", { type: "checkbox", role: "switch", "aria-describedby": option, onchange });
  const row = { input, about: h("p", { id: option }) };
  element.append(h("label", input, h("span", label)), row.about);
  rows.set(option, row);
  return row;
}

/**
 * Clicks are sent one at a time, so that they apply in order.
 * @param {string} option
 * @param {boolean} on
 */
function flip(option, on) {
  pending++;
  queue = queue.then(async () => {
    const answer = await send(option, on);
    pending--;
    show(answer?.toggles ?? shown); // with no answer, the toggle goes back
    if (answer?.debugger) showRun(answer.debugger);
    if (answer?.redraw ?? true) host.setStateValue("redraw", Date.now());
  });
}

/**
 * @param {string} option
 * @param {boolean} on
 * @returns {Promise<{toggles: Shown, debugger: object | null, redraw: boolean} | null>}
 */
async function send(option, on) {
  const address = new URL(`../workspaces/${shown.workspace}/toggle`, import.meta.url);
  try {
    const response = await fetch(address, { method: "POST", body: JSON.stringify({ option, on }) });
    return response.ok ? await response.json() : null;
  } catch {
    return null; // Streamlit says that the server cannot be reached
  }
}
