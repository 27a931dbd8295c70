// A click in the debugger can be what leaves a field of the builder. It must not act on the design before.

const WAIT_MS = 10_000;
const BUILDER_FIELD =
  '[data-testid="stSidebar"] :is(input, textarea):not([data-testid="stForm"] *, [role="combobox"])';

/** @typedef {{button: HTMLButtonElement, clicks: MouseEvent[]}} Held a double click is two clicks */

/**
 * Holds such a click until `applied` is called. A refused change is never applied, so the click is given up
 * once the user turns to something else, or after a while.
 * @param {HTMLElement} element
 * @param {(text: string) => void} report says why a click was not used
 * @returns {{applied: (caughtUp: () => Promise<unknown>) => void, stop: () => void}}
 */
export function holdClicksAfterTyping(element, report) {
  /** @type {HTMLInputElement | null} */
  let field = null;
  let committed = "";
  let leavesAChange = false;
  let arrived = false;
  /** @type {(() => Promise<unknown>) | null} */
  let catchUp = null;
  /** @type {Held | null} */
  let held = null;
  let timer = 0;

  /** @param {Event} event */
  function commit(event) {
    const target = /** @type {HTMLInputElement} */ (event.target);
    field = target.matches?.(BUILDER_FIELD) ? target : null;
    committed = field?.value ?? "";
  }

  /** @param {MouseEvent} event */
  function onClick(event) {
    const button = /** @type {Element} */ (event.target).closest("button");
    if (held?.button !== button) giveUp();
    const before = take();
    const earlier = before && event.detail > 1 ? before.clicks : [];
    if (!button || !(leavesAChange || earlier.length)) return;
    leavesAChange = false;
    event.preventDefault();
    event.stopPropagation();
    held = { button, clicks: [...earlier, event] };
    timer = setTimeout(giveUp, WAIT_MS);
    if (arrived) release();
  }

  function take() {
    const taken = held;
    held = null;
    clearTimeout(timer);
    return taken;
  }

  function release() {
    const taken = take();
    if (!taken) return;
    const { button, clicks } = taken;
    const lost = () => report(notUsed(button, "what you typed changed the run."));
    catchUp?.().then(() => {
      if (!button.isConnected || button.disabled) return lost();
      for (const click of clicks) button.dispatchEvent(new MouseEvent("click", click));
    }, lost);
  }

  function giveUp() {
    const taken = take();
    if (taken) report(notUsed(taken.button, "what you typed had not been applied. Click it again."));
  }

  /** @param {Event} event */
  function giveUpIfOutside(event) {
    if (!event.composedPath().includes(element)) giveUp();
  }

  function onPointer() {
    leavesAChange = field !== null && document.activeElement === field && field.value !== committed;
    arrived = false;
  }

  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  document.addEventListener("focusin", commit, options);
  document.addEventListener("focusin", giveUpIfOutside, options);
  document.addEventListener("pointerdown", giveUpIfOutside, options);
  element.addEventListener("pointerdown", onPointer, options);
  element.addEventListener("click", onClick, options);
  return {
    applied(caughtUp) {
      [arrived, catchUp] = [true, caughtUp];
      committed = field?.value ?? ""; // Enter applies a field without leaving it
      release();
    },
    stop() {
      take();
      listening.abort();
    },
  };
}

/**
 * @param {HTMLButtonElement} button
 * @param {string} why
 */
function notUsed(button, why) {
  return `Your click on ${button.textContent} was not used, because ${why}`;
}
