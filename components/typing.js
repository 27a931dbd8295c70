// A field applies when it is left, and a click can be what leaves it. Such a click is meant for what follows,
// so it waits until the field is applied. If the field is refused, the click is not used.

/**
 * @typedef {object} Page
 * @property {(text: string) => void} report says why a click was not used. An empty text takes that back
 * @property {() => Promise<unknown>} caughtUp resolves once the run is shown as the change has left it
 */

// These only edit, in order, and show beside the field why it was refused.
const EDITING = ".properties, .breakpoint, .on-tool, [data-editing] :is(section.graph, .problems)";
const REFUSED = "what you typed was refused.";

/** @type {Page | null} */
let page = null;
/** @type {Set<Promise<boolean>>} */
const underway = new Set();
/** @type {Promise<boolean>[] | null} what the pointer that is down has left, which may be answered already */
let left = null;
/** @type {Promise<boolean>[]} what the last click waited for, since a double click is two clicks */
let awaited = [];

/** @param {Page | null} shown */
export function reportClicksTo(shown) {
  page = shown;
}

/**
 * Make clicks and shortcuts wait for a change.
 * @param {Promise<boolean>} accepted
 */
export function applying(accepted) {
  underway.add(accepted);
  left?.push(accepted);
  accepted.then((isAccepted) => isAccepted && page?.report("")).finally(() => underway.delete(accepted));
}

/**
 * Gives whether a shortcut has to wait. It is then pressed later, unless the change is refused.
 * @param {() => unknown} press
 */
export function holdsKey(press) {
  if (underway.size) whenApplied([...underway], "Your key", press);
  return underway.size > 0;
}

/**
 * @param {Promise<boolean>[]} changes
 * @param {string} what
 * @param {() => unknown} act gives false if there is nothing left to act on
 */
async function whenApplied(changes, what, act) {
  const accepted = (await Promise.all(changes)).every(Boolean);
  if (!accepted) return page?.report(`${what} was not used, because ${REFUSED}`);
  await page?.caughtUp().catch(() => {}); // the next command says what is wrong
  if (act() === false) page?.report(`${what} was not used, because what you typed changed the run.`);
}

function focused() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element;
}

function onPointerDown() {
  // A field that Enter has sent is not sent again when it is left.
  left = [...underway, ...(focused()?.matches("[aria-invalid=true]") ? [Promise.resolve(false)] : [])];
}

/** @param {MouseEvent} event */
function onClick(event) {
  if (!event.isTrusted) return;
  awaited = event.detail > 1 ? awaited : [...underway, ...((event.detail && left) || [])];
  left = null;
  const button = /** @type {Element} */ (event.composedPath()[0]).closest?.("button");
  if (!button || button.closest(EDITING) || !awaited.length) return;
  event.preventDefault();
  event.stopPropagation();
  whenApplied(awaited, `Your click on ${button.textContent || button.ariaLabel}`, () => {
    if (!button.isConnected || button.disabled) return false;
    button.dispatchEvent(new MouseEvent("click", event));
  });
}

addEventListener("pointerdown", onPointerDown, true);
addEventListener("click", onClick, true);
