// Waits for a server that has stopped answering.

const HEALTH = new URL("../../../_stcore/health", import.meta.url);
const RETRY_MS = 500;
const MOST_TRIES = 20;

/** @type {Promise<void> | null} */
let waiting = null;

/** Resolves once the server answers again. */
export function serverIsBack() {
  return (waiting ??= keepAsking().finally(() => (waiting = null)));
}

/**
 * A restarted server has forgotten this page, until Streamlit connects to it again.
 * @param {() => boolean} isReplaced
 */
export async function pageIsReplaced(isReplaced) {
  for (let tries = 0; !isReplaced(); tries++) {
    if (tries === MOST_TRIES) location.reload(); // after a long outage, Streamlit would wait up to a minute
    giveStreamlitTheAddress();
    await pause();
  }
}

// Streamlit takes a move in the history as its cue to read the address, and to draw the whole page again.
const giveStreamlitTheAddress = () => dispatchEvent(new PopStateEvent("popstate"));
const pause = () => new Promise((later) => setTimeout(later, RETRY_MS));

async function keepAsking() {
  giveStreamlitTheAddress();
  do await pause();
  while (!(await fetch(HEALTH).catch(() => null))?.ok);
}
