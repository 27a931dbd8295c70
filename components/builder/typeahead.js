// Keys that are pressed while an edit is on its way. The edit may select another part or put the cursor in a
// field, so they wait, and then go where the focus is. Otherwise the S of a condition would be a Step.

import { set } from "../dom.js";
import { store } from "./store.js";

export const TYPED_IN = "textarea, select, input:not([type=checkbox]), [contenteditable], dialog";
const NAMED_KEYS = /^(Arrow.+|Enter|Escape|Home|F2|Delete|Backspace)$/;

/**
 * Must listen before all that acts on a key.
 * @param {HTMLElement} viewport
 * @param {AbortSignal} signal
 */
export function holdKeysDuringEdits(viewport, signal) {
  let waiting = 0;
  let queue = Promise.resolve();

  /** @param {KeyboardEvent} event */
  function mustWait(event) {
    const target = /** @type {Element} */ (event.composedPath()[0]);
    const isLetter = event.key.length === 1;
    if (!event.isTrusted || event.ctrlKey || event.metaKey || event.altKey) return false;
    if (waiting || (store.pending && target === viewport)) return isLetter || NAMED_KEYS.test(event.key);
    return store.pending > 0 && isLetter && event.key !== " " && !target.closest(TYPED_IN);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (!mustWait(event)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (event.repeat) return; // a key that is held down must not pile up
    set(viewport, { "data-keys-waiting": ++waiting });
    queue = queue.then(async () => {
      do await store.settled.then(() => new Promise((later) => setTimeout(later)));
      while (store.pending);
      if (!signal.aborted) press(event.key);
      set(viewport, { "data-keys-waiting": --waiting > 0 && waiting });
    });
  }

  addEventListener("keydown", onKey, { capture: true, signal });
}

/** @param {string} key */
function press(key) {
  let target = /** @type {HTMLElement} */ (document.activeElement);
  while (target.shadowRoot?.activeElement)
    target = /** @type {HTMLElement} */ (target.shadowRoot.activeElement);
  const event = new KeyboardEvent("keydown", { key, bubbles: true, composed: true, cancelable: true });
  if (!target.dispatchEvent(event) || !target.isConnected) return;
  // What the browser would have done. Only text that is inserted this way counts as a change of its field.
  if (key === "Escape") target.closest("dialog")?.dispatchEvent(new Event("cancel"));
  else if (target.matches("button")) key === "Enter" && target.click();
  else if (key === "Backspace") document.execCommand("delete");
  else if (key.length === 1) document.execCommand("insertText", false, key);
  else if (key === "Enter" && target.matches("input")) (target.blur(), target.focus());
}
