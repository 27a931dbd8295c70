// What the diagram and the sidebar both show of a design, and the one way to change it.
// An edit is one request, whose answer goes straight to the debugger. Streamlit runs only if it must.

import { showRun, tellBuilder } from "../main.js";
import { applying } from "../typing.js";
import { pageIsReplaced, serverIsBack } from "./outage.js";

/** @import { Answer, Edit, LoopView, Part, View } from "./protocol.js" */

const UNREACHABLE = "The server is not answering, so that was not done. Start Loopscope again.";

/**
 * Sends "change" when there is something new to draw, "focus" to hand the focus to a field or back, and
 * "renamed" with the nodes' new names.
 */
class Store extends EventTarget {
  /** @type {LoopView | View | null} */
  shown = null;
  /** @type {Part | null} ahead of the view, while a selection is on its way */
  selected = null;
  /** why the last edit on the diagram was not made */
  refusal = "";
  pending = 0;
  redrawPage = () => {};
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();

  /** What is shown, if that is a graph. */
  get view() {
    return this.shown && "nodes" in this.shown ? this.shown : null;
  }

  /** @param {LoopView | View} view one that is older than the last is ignored */
  show(view) {
    if (view.workspace === this.shown?.workspace && view.revision < this.shown.revision) return;
    const selected = view.workspace !== this.shown?.workspace && this.selected;
    this.shown = view;
    this.#changed();
    if (selected) this.select(selected); // a restarted server has forgotten it
  }

  /** @param {Part | null} part */
  select(part) {
    this.selected = part;
    return this.send({ do: "select", part });
  }

  /**
   * Edits are sent one at a time, so that they apply in order.
   * @param {Edit} edit
   * @returns {Promise<Answer>}
   */
  send(edit) {
    this.pending++;
    this.#changed();
    const answered = this.#queue.then(async () => {
      const answer = await this.#post(edit);
      this.pending--;
      this.refusal = (edit.do !== "set" && answer.refused) || ""; // a field shows its own
      this.dispatchEvent(new CustomEvent("renamed", { detail: answer.renamed ?? {} }));
      if (answer.debugger) showRun(answer.debugger);
      this.#changed();
      if (answer.redraw) this.redrawPage();
      if (answer.focus) this.focus(answer.focus);
      return answer;
    });
    this.#queue = answered.catch(reportError);
    applying(answered.then(({ refused }) => !refused));
    return answered;
  }

  /** @param {string} why */
  refuse(why) {
    this.refusal = why;
    this.#changed();
  }

  /** Resolves once every edit so far is drawn. */
  get settled() {
    return this.#queue;
  }

  /** @param {string} place a field's id, "form" or "diagram" */
  focus(place) {
    this.dispatchEvent(new CustomEvent("focus", { detail: place }));
  }

  #changed() {
    if (!this.pending) this.selected = this.view?.selected ?? null;
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {Edit} edit
   * @returns {Promise<Answer>}
   */
  async #post(edit) {
    const [workspace, selected] = [this.shown?.workspace, this.view?.selected];
    const address = new URL(`../../workspaces/${workspace}/edit`, import.meta.url);
    try {
      const response = await fetch(address, { method: "POST", body: JSON.stringify(edit) });
      if (response.status === 410) {
        await pageIsReplaced(() => this.shown?.workspace !== workspace);
        if (selected) await this.#post({ do: "select", part: selected });
        return this.#post(edit);
      }
      return response.ok ? await response.json() : { refused: await response.text() };
    } catch {
      serverIsBack().then(() => this.refusal.endsWith(UNREACHABLE) && this.refuse(""));
      return { refused: UNREACHABLE, unreachable: true };
    }
  }
}

export const store = new Store();
tellBuilder(store.show.bind(store));
