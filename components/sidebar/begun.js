// Tells Streamlit when the run has begun, so that it folds the input form. A step does not pass through it.

const ASK_MS = 500;

/** @typedef {{parentElement: HTMLElement | ShadowRoot, data: {workspace: string}, setStateValue: (name: string, value: number) => void}} Host */

/** @type {Host | null} */
let host = null;

/** @param {Host} given */
export function mount(given) {
  if (!host) setInterval(ask, ASK_MS);
  host = given;
}

async function ask() {
  // A form must not fold under the hands of someone who is filling it in.
  const isInUse = document.activeElement?.closest(".st-key-input-fold");
  if (!host?.parentElement.isConnected || document.hidden || isInUse) return;
  const address = new URL(`../../workspaces/${host.data.workspace}/begun`, import.meta.url);
  const reply = await fetch(address, { method: "POST", body: "{}" }).catch(() => null);
  if (reply?.ok && (await reply.json())) host.setStateValue("begun", Date.now());
}
