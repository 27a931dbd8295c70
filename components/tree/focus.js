// What the user is looking at in a run: the selected span, the open rows, and the match of a search.

import { numbersIn, outline } from "../content/stored.js";
import { needWhole } from "../content/whole.js";
import { Observed, ObservedMap, seen } from "../views.js";
import { foldedItems, hasText, search } from "./search.js";

/** @import { Controller } from "../controller.js" */
/** @import { Found } from "./search.js" */

export class Focus extends Observed {
  /** @type {number | null} */
  selected = null;
  /** @type {ObservedMap<number, boolean>} the rows that were opened or closed, by their span */
  toggled = new ObservedMap();
  /** Whether middleware and wrappers get rows too. */
  whole = false;
  query = "";
  /** The text whose story is shown, in place of the results of the search. */
  followed = "";
  /** @type {string[]} those from whose stories the user came to it */
  followedBefore = [];
  /** @type {{item: number | null, text: string, nth: number, result: string} | null} */
  match = null;
  #app;

  /** @param {Controller} app */
  constructor(app) {
    super();
    this.#app = app;
  }

  /**
   * Show a span's input and output, and move the timeline and the graph to it.
   * @param {number} id
   * @param {Focus["match"]} match
   */
  select(id, match = null) {
    const { run } = this.#app;
    const span = run.spans.get(id);
    if (!span) return;
    for (const around of run.spans.around(span)) this.toggled.set(around.id, true);
    Object.assign(this, { selected: id, match });
    // The page goes on following a call that is still running.
    const isLive = span.status === "running" && this.#app.state.busy;
    this.#show("Call", isLive ? undefined : run.spans.stepOf(run, span));
  }

  /**
   * @param {Found} found
   * @param {number} nth of its matches
   */
  goTo({ key, item, span, step, pane }, nth) {
    const { run } = this.#app;
    const match = { item, text: this.query.toLowerCase(), nth, result: key };
    if (item !== null) run.opened.set(item, true);
    if (span !== undefined) return this.select(span, match);
    this.match = match;
    this.#show(pane ?? "State", run.steps.get(step));
  }

  /**
   * @param {string} pane
   * @param {import("../cursor.js").Step | undefined} step
   */
  #show(pane, step) {
    this.#app.pane = pane;
    this.#app.host.openInspector();
    if (step) this.#app.show(step);
    else this.#app.host.redraw();
  }

  /** @param {string} query */
  search(query) {
    Object.assign(this, { query, match: null, followed: "", followedBefore: [] });
    this.#app.host.redraw();
  }

  /** @param {string} text */
  follow(text) {
    const isAStepOn = this.followed && this.followed !== text;
    this.#tell(text, isAStepOn ? [...this.followedBefore, this.followed] : this.followedBefore);
  }

  followAgain() {
    this.#tell(this.followedBefore.at(-1) ?? "", this.followedBefore.slice(0, -1));
  }

  /**
   * @param {string} followed
   * @param {string[]} followedBefore
   */
  #tell(followed, followedBefore) {
    // A field of one line drops line breaks, which would join the words around them.
    Object.assign(this, { query: followed.replace(/\s+/g, " "), match: null, followed, followedBefore });
    this.#app.host.redraw();
  }

  /**
   * Select the span of a link of the story, and mark the text in its values if it is spelled the same there.
   * @param {import("../protocol.js").Event} event
   * @param {string} key
   */
  async goToEvent({ span: id, checkpoint_id: step, place, event }, key) {
    const [{ run }, text] = [this.#app, this.followed.toLowerCase()];
    const match = { item: null, text, nth: 0, result: key };
    const span = run.spans.get(id);
    if (span) this.select(span.id, match);
    else return ((this.match = match), this.#show("State", run.steps.get(step)));
    const isGiven = /^(input|request|arguments|answer)/.test(place);
    const sides = isGiven ? [span.input, span.output] : [span.output, span.input];
    const numbers = sides.flatMap((stored) => (stored ? numbersIn(outline(run, stored)) : []));
    await needWhole(this.#app, numbers);
    const item = numbers.find((number) => hasText(run, number, text));
    if (item === undefined || this.match !== match || event === "lost") return;
    run.opened.set(item, true);
    this.select(span.id, { ...match, item });
  }

  /**
   * Search for a text that was not typed here.
   * @param {string} text
   * @param {boolean} goes to its first match
   */
  async find(text, goes) {
    this.search(text);
    await needWhole(this.#app, foldedItems(this.#app.run));
    if (goes && this.query === text && !this.match && this.#app.focus === this) this.next(1);
  }

  /** @param {number} by 1 for the next match, and -1 for the one before */
  next(by) {
    const { match, query } = this;
    const results = search(this.#app.run, query);
    const index = results.findIndex(({ key }) => key === match?.result);
    const nth = (match?.nth ?? 0) + by;
    if (index >= 0 && nth >= 0 && nth < results[index].count) return this.goTo(results[index], nth);
    const next = results.at(index < 0 ? Math.min(by, 0) : (index + by) % results.length);
    if (next) this.goTo(next, by > 0 ? 0 : next.count - 1);
  }

  /**
   * The text of the shown match, in lower case, if it is in one of these items. Otherwise empty.
   * @param {number[]} numbers
   */
  soughtIn(numbers) {
    return seen(() => (this.match && numbers.includes(this.match.item ?? -1) ? this.match.text : ""));
  }
}
