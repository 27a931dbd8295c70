// Tells a shortcut from typing. A letter runs nodes, so in doubt it is text.

const NOT_TEXT = "button, a, summary, input:is([type=checkbox], [type=radio]), [role=tab], [role=tabpanel]";
const TEXT = "textarea, select, input, [contenteditable], dialog";
// Streamlit's tables draw on a canvas, and open a field at the first letter. Of ours, a question's form.
const WIDGET = ".asking, [data-testid=stDataFrame], [data-testid=portal], [role=dialog], [role=listbox]";

/**
 * @param {HTMLElement} element the debugger
 * @param {(event: KeyboardEvent, inside: boolean) => boolean} press says whether it used the key
 * @returns {() => void} stops listening
 */
export function listenForKeys(element, press) {
  // A field that is redrawn or closed while it is typed in hands the focus to the body.
  let wasTyping = false;

  /** @param {Event} event */
  const targetOf = (event) => /** @type {Element} */ (event.composedPath()[0]);

  /** @param {Element} target */
  const takesText = (target) =>
    Boolean(target.closest(WIDGET)) || (Boolean(target.closest(TEXT)) && !target.matches(NOT_TEXT));

  /** @param {PointerEvent} event */
  const onPointer = (event) => (wasTyping = !element.contains(targetOf(event)) && takesText(targetOf(event)));

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const target = targetOf(event);
    const adrift = target === document.body;
    wasTyping = event.key !== "Escape" && (adrift ? wasTyping : takesText(target));
    if (event.repeat && event.key === "Enter" && element.contains(target) && target.matches("button"))
      event.preventDefault(); // each repeat would be a click
    if (wasTyping || takesText(target) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!element.checkVisibility() || element.querySelector("dialog")) return;
    const root = element.getRootNode();
    const inside =
      adrift || element.contains(target) || (root instanceof ShadowRoot && target.contains(root.host));
    if ((inside || target.matches(NOT_TEXT)) && press(event, inside)) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  document.addEventListener("keydown", onKey, options);
  document.addEventListener("pointerdown", onPointer, options);
  return () => listening.abort();
}

/**
 * A command often removes or disables the button that gave it. The focus would fall to the body, and the
 * next Tab would start over in the sidebar. It goes to a place where a second Enter runs nothing.
 * @param {HTMLElement} element the debugger
 * @returns {() => void} for when the command has ended
 */
export function noteFocus(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const [before, byKeyboard] = [root.activeElement, element.querySelector("button:focus-visible")];
  const restore = () => {
    const now = root.activeElement;
    const isLost = now
      ? now === document.body || now.matches(":disabled")
      : document.activeElement === document.body;
    if (!isLost || element.querySelector("dialog")) return;
    const places = [".question.waiting textarea", ".asking:has(.waiting)", "[role=slider]"];
    const found = places.map((place) => element.querySelector(place)).find((one) => one?.checkVisibility());
    /** @type {HTMLElement | undefined} */ (found)?.focus();
  };
  // Whoever has just typed an answer goes on typing, if there is another question.
  const isAnswer = Boolean(before?.closest(".asking"));
  return () => void ((byKeyboard || isAnswer) && setTimeout(restore));
}

/**
 * The second half of a double click lands on whatever the first half has put there, such as the next
 * Approve. Only buttons that are meant to be clicked in a row get it.
 * @param {HTMLElement} element
 */
export function ignoreDoubleClicks(element) {
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    const target = /** @type {Element} */ (event.target);
    if (event.detail < 2 || !target.closest("button, .gutter") || target.closest(".controls, .zoom")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  element.addEventListener("click", onClick, true);
}
