// Waits for a server that has stopped answering.

const HEALTH = new URL("../../../_stcore/health", import.meta.url);
const RETRY_MS = 1000;

/** @type {Promise<void> | null} */
let waiting = null;

/** Resolves once the server answers again. */
export function serverIsBack() {
  return (waiting ??= keepAsking().finally(() => (waiting = null)));
}

async function keepAsking() {
  do await new Promise((later) => setTimeout(later, RETRY_MS));
  while (!(await fetch(HEALTH).catch(() => null))?.ok);
}
