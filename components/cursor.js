// Which step is shown. It follows the run until the user moves away. It asks nobody, and runs nothing.

/** @import { Entry, Place, State, Verb } from "./protocol.js" */
/** @import { Run } from "./run.js" */
/** @typedef {Entry & {depth: number}} Step */
/** @typedef {{id: string, pinned: boolean}} Remembered the step that was shown, and if the user chose it */

export class Cursor {
  #known;
  /** @type {string | null} the step that the user moved to; otherwise the page follows the run */
  #pinned = null;
  /** @type {string | null} where the command that is under way began */
  #from = null;
  /** @type {Step | null} the end of the branch that this command leaves, if it starts a new one */
  #oldEnd = null;
  /** @type {Place | null} where the last command ended, if the run itself stands elsewhere */
  #place = null;
  /** @type {Step | null} */
  #tip = null;
  /** @type {{steps: Step[], known: number}} as it was last worked out, with how many steps the run had then */
  #branch = { steps: [], known: 0 };

  /**
   * @param {{run: Run, state: State}} known what the server has told the page, kept up to date
   * @param {Remembered | null} [remembered]
   */
  constructor(known, remembered) {
    this.#known = known;
    const { run } = known;
    // Of subgraphs that are paused side by side, only the page knows which one it showed.
    const step = run.steps.get(remembered?.id);
    const waits = step?.owner && !run.enclosing(step).some(run.ledTo) && !run.followers(step).length;
    this.#pinned = step && (remembered?.pinned || waits) ? step.id : null;
  }

  /**
   * @param {Step} step
   * @param {Step} [tip] the end of the branch to show it on
   */
  moveTo(step, tip) {
    this.#pin(step.id);
    this.#tip = tip ?? this.#tip;
    this.#from = this.#place = null;
  }

  /**
   * @param {string | null} step where the command that is under way began; null once it has ended
   * @param {boolean} [branches] whether it leaves the steps that were recorded after that one
   */
  moveFrom(step, branches = false) {
    this.#from = step;
    const start = branches && this.#run.steps.get(step);
    this.#oldEnd = start ? this.#newestAround(start) : null;
  }

  /** @param {Place} place where a command ended */
  land(place) {
    this.#from = null;
    this.#pin(place.at);
    this.#place = place.note || place.at !== this.#known.state.place.at ? place : null;
  }

  /** @param {boolean} moved whether the run has changed since the last state */
  heardState(moved) {
    if (moved) this.#place = null;
    this.#pin(this.#pinned);
  }

  /** @param {string | null} id */
  #pin(id) {
    const { place, busy } = this.#known.state;
    this.#pinned = id === place.at && !busy ? null : id;
  }

  get #run() {
    return this.#known.run;
  }
  get pinned() {
    return this.#pinned;
  }
  get following() {
    return !this.#pinned || (Boolean(this.#from) && this.#known.state.busy);
  }

  /** @returns {Step | undefined} */
  get step() {
    const { steps } = this.#run;
    const at = steps.get(this.#pinned ?? this.#known.state.place.at);
    if (at && !(this.#known.state.busy && this.following)) return at;
    // While it runs, show the newest step at the level where the command began.
    const start = steps.get(this.#from) ?? at ?? [...steps.values()].findLast((step) => !step.owner);
    const newest = start && this.#newestAround(start);
    return this.#from && newest === this.#oldEnd ? start : newest;
  }

  /** @param {Step} start */
  #newestAround(start) {
    return this.#run.tip(this.#run.enclosing(start).find((/** @type {Step} */ s) => !this.#afterOwner(s)));
  }

  /** Why a command or the run stopped at the shown step, if one did. */
  get place() {
    const id = this.step?.id ?? null;
    return [this.#place, this.#known.state.place].find((place) => place?.at === id) ?? null;
  }

  /** @returns {Step[]} the steps of the shown branch, at the shown level, oldest first */
  get branch() {
    const [run, step] = [this.#run, this.step];
    if (!step) return [];
    const { steps, known } = this.#branch;
    if (known === run.steps.size && steps[step.depth] === step && steps.at(-1) === this.#tip) return steps;
    const kept = this.#tip && run.ancestors(this.#tip).includes(step);
    this.#tip = kept ? run.end(this.#tip) : run.tip(step);
    this.#branch = { steps: run.ancestors(this.#tip).reverse(), known: run.steps.size };
    return this.#branch.steps;
  }

  /** @returns {Step | undefined} the recorded step after the shown one */
  get later() {
    const { step } = this;
    return step && (this.branch[step.depth + 1] ?? this.#afterOwner(step));
  }

  /** @returns {Step | undefined} */
  get earlier() {
    return this.step && (this.#run.parent(this.step) ?? this.#run.owner(this.step));
  }

  /** @param {Step} step */
  #afterOwner(step) {
    const owner = this.#run.owner(step);
    return owner && this.#run.ledTo(owner);
  }

  /**
   * An exported file has no server, nothing to run and no breakpoints, so its controls only browse.
   * @param {Verb} verb
   */
  inSharedRun(verb) {
    const [run, step] = [this.#run, this.step];
    if (!step) return undefined;
    if (verb === "continue") return run.tip(run.enclosing(this.branch.at(-1)).at(-1));
    if (verb === "out") return this.#afterOwner(step);
    return (verb === "into" && run.children(step)[0]?.[0]) || this.later;
  }
}
