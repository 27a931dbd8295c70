// A click in the debugger can be what leaves a field of the builder. It must not act on the design before.

const WAIT_MS = 10_000;
const BUILDER_FIELD =
  '[data-testid="stSidebar"] :is(input, textarea):not([data-testid="stForm"] *, [role="combobox"])';

/**
 * Holds such a click until `applied` is called, and drops it if the change is refused.
 * @param {HTMLElement} element
 * @returns {{applied: (caughtUp: () => Promise<unknown>) => void, stop: () => void}}
 */
export function holdClicksAfterTyping(element) {
  /** @type {HTMLInputElement | null} */
  let field = null;
  let committed = "";
  let leavesAChange = false;
  let arrived = false;
  /** @type {(() => Promise<unknown>) | null} */
  let catchUp = null;
  /** @type {{button: HTMLElement, at: number} | null} */
  let held = null;

  /** @param {Event} event */
  function commit(event) {
    const target = /** @type {HTMLInputElement} */ (event.target);
    field = target.matches?.(BUILDER_FIELD) ? target : null;
    committed = field?.value ?? "";
  }

  /** @param {MouseEvent} event */
  function onClick(event) {
    const button = /** @type {Element} */ (event.target).closest("button");
    if (!leavesAChange || !button) return;
    leavesAChange = false;
    event.preventDefault();
    event.stopPropagation();
    held = { button, at: performance.now() };
    if (arrived) release();
  }

  function release() {
    const click = held;
    held = null;
    if (!click || performance.now() - click.at > WAIT_MS) return;
    catchUp?.().then(
      () => click.button.isConnected && click.button.click(),
      () => {}, // the page has gone on to yet another run
    );
  }

  function onPointer() {
    leavesAChange = field !== null && document.activeElement === field && field.value !== committed;
    arrived = false;
    held = null;
  }

  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  document.addEventListener("focusin", commit, options);
  element.addEventListener("pointerdown", onPointer, options);
  element.addEventListener("click", onClick, options);
  return {
    applied(caughtUp) {
      [arrived, catchUp] = [true, caughtUp];
      committed = field?.value ?? ""; // Enter applies a field without leaving it
      release();
    },
    stop: () => listening.abort(),
  };
}
