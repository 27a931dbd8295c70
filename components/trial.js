// The variants of one model call, and their samples. It outlives its dialog, so sampling goes on behind the page.

/** @import { Controller } from "./controller.js" */
/** @import { Part, SampleView } from "./protocol.js" */
/** @typedef {Record<string, string>} Edits by the key of each part */
/** @typedef {{edits: Edits, samples: SampleView[], underway: number, unsent: number, problem: string}} Round */
/** @typedef {{name: string, edits: Edits, included: boolean, rounds: Round[]}} Variant */

export const MOST_SAMPLES = 10;
const AT_ONCE = 4;

/** @type {WeakMap<object, Map<string, Trial>>} */
const trials = new WeakMap();

/**
 * The same one each time, for as long as the run is shown.
 * @param {Controller} app
 * @param {string} at the step that the call ran from
 * @param {number} call its position among that step's
 */
export function trialOf(app, at, call) {
  const known = trials.get(app.run) ?? new Map();
  const key = `${at} ${call}`;
  if (!known.has(key)) trials.set(app.run, known.set(key, new Trial(app, at, call)));
  return /** @type {Trial} */ (known.get(key));
}

/**
 * @param {Edits} one
 * @param {Edits} other
 */
export const areTheSame = (one, other) =>
  Object.keys({ ...one, ...other }).every((key) => one[key] === other[key]);

export class Trial {
  /** @type {Part[]} */
  parts = [];
  /** @type {string[]} */
  notes = [];
  /** @type {Set<string>} the keys of the parts that have a row in the dialog */
  shown = new Set();
  /** @type {Variant[]} the first is the call as it was recorded */
  variants = [{ name: "As recorded", edits: {}, included: false, rounds: [] }];
  times = 3;
  /** @type {(() => void) | null} tells the dialog */
  changed = null;
  /** @type {Round[]} one entry for each call that is still to be made */
  #queue = [];
  #named = 0;
  #app;
  #run;
  #subject;
  underway = 0;

  /**
   * @param {Controller} app
   * @param {string} at
   * @param {number} call
   */
  constructor(app, at, call) {
    this.#app = app;
    this.#run = app.run;
    this.#subject = { at, call };
    this.add();
  }

  async load() {
    const { parts, notes } = await this.#app.ask({ do: "trial", ...this.#subject });
    Object.assign(this, { parts, notes });
    if (!this.shown.size) this.shown.add(parts[0].key);
  }

  /** It starts as a copy of the last. */
  add() {
    const number = this.#named++;
    const name = `Variant ${number < 26 ? String.fromCharCode(65 + number) : number + 1}`;
    this.variants.push({ name, edits: { ...this.variants.at(-1)?.edits }, included: true, rounds: [] });
  }

  /** @param {Variant} variant */
  remove(variant) {
    this.variants = this.variants.filter((other) => other !== variant);
    this.#drop((round) => variant.rounds.includes(round));
  }

  get included() {
    return this.variants.filter((variant) => variant.included);
  }
  get waiting() {
    return this.#queue.length;
  }

  /** @param {Round} round */
  waitingIn = (round) => this.#queue.filter((other) => other === round).length;

  /** Replies to the same edits are counted together. */
  start() {
    const rounds = this.included.map(({ edits, rounds }) => {
      const at = rounds.findIndex((round) => areTheSame(round.edits, edits));
      const [round = { edits: { ...edits }, samples: [], underway: 0 }] = at < 0 ? [] : rounds.splice(at, 1);
      rounds.push(Object.assign(round, { unsent: 0, problem: "" }));
      return /** @type {Round} */ (round);
    });
    for (let time = 0; time < this.times; time++) this.#queue.push(...rounds);
    this.#goOn();
  }

  /** The calls that are under way are paid for, so their replies are still shown. */
  stop() {
    this.#drop(() => true);
    this.#goOn();
  }

  /** @param {(round: Round) => boolean} isDropped */
  #drop(isDropped) {
    for (const round of this.#queue.filter(isDropped)) round.unsent++;
    this.#queue = this.#queue.filter((round) => !isDropped(round));
  }

  #goOn() {
    if (this.#app.session !== this.#run.session) this.#queue = [];
    while (this.underway < AT_ONCE && this.waiting) this.#take(/** @type {Round} */ (this.#queue.shift()));
    this.changed?.();
    this.#app.host.redraw();
  }

  /** @param {Round} round */
  async #take(round) {
    this.underway++;
    round.underway++;
    try {
      round.samples.push(await this.#app.ask({ do: "sample", ...this.#subject, edits: round.edits }));
    } catch (error) {
      round.problem = /** @type {Error} */ (error).message;
      this.#drop((other) => other === round);
    }
    this.underway--;
    round.underway--;
    this.#goOn();
  }

  /** @param {string} sample */
  use(sample) {
    const app = this.#app;
    return app.attempt(app.driveWithConsent({ do: "use reply", at: this.#subject.at, sample }, "Use it"));
  }
}
