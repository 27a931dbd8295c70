// The list's two ways to the server: its own route, and Streamlit for what changes the rest of the page.

/** @import { Action, DownloadTests, ListData, Request, Results } from "./protocol.js" */
/** @typedef {{parentElement: HTMLElement, data: ListData, setStateValue: (name: string, value: unknown) => void}} Host */

const NO_ANSWER = "Loopscope does not answer. Start it again, and this list comes back.";
const FORGOTTEN = 410;

export class Server {
  /** @param {Host} host */
  constructor(host) {
    this.host = host;
  }

  /**
   * @template {Exclude<Request, DownloadTests>} R
   * @param {R} request
   * @returns {Promise<Results[R["do"]]>}
   */
  async ask(request) {
    return (await this.#post(request)).json();
  }

  /** @param {DownloadTests} request */
  async download(request) {
    return (await this.#post(request)).blob();
  }

  /** @param {Action} action */
  act(action) {
    this.host.setStateValue("action", { number: Math.random(), action });
  }

  redrawPage() {
    this.host.setStateValue("redraw", Math.random());
  }

  /** @param {Request} request */
  async #post(request) {
    const address = new URL(`../../workspaces/${this.host.data.workspace}/runs`, import.meta.url);
    const reply = await fetch(address, { method: "POST", body: JSON.stringify(request) }).catch(() => null);
    if (reply?.status === FORGOTTEN) this.redrawPage(); // a restarted server then makes a new workspace
    if (!reply?.ok) throw new Error(reply ? await reply.text() : NO_ANSWER);
    return reply;
  }
}

/** @param {unknown} problem */
export const messageOf = (problem) => /** @type {Error} */ (problem).message;
