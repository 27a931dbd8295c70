// The browser's copy of a run's spans.

import { numbersIn, outline } from "../content/stored.js";
import { Observed, ObservedMap, seen } from "../views.js";

/** @import { Step } from "../cursor.js" */
/** @import { SpanEntry } from "../protocol.js" */
/** @import { Run } from "../run.js" */
/** @typedef {SpanEntry & Required<Pick<SpanEntry, "kind" | "name" | "status">>} Span */

export class Spans extends Observed {
  /** How many entries have come. Whatever goes through many spans depends on this. */
  entries = 0;
  /** @type {ObservedMap<number, Span>} */
  #byId = new ObservedMap();
  /** @type {{all: Span[], inside: Map<number | null, Span[]>, byCall: Map<unknown, Span[]>} | null} */
  #lists = null;

  /** @param {SpanEntry[]} entries */
  absorb(entries) {
    for (const entry of entries)
      this.#byId.set(entry.id, /** @type {Span} */ ({ ...this.#byId.get(entry.id), ...entry }));
    this.entries += entries.length;
    if (entries.length) this.#lists = null;
  }

  get #sorted() {
    void this.entries;
    if (this.#lists) return this.#lists;
    const all = [...Map.prototype.values.call(this.#byId)].sort((one, other) => one.id - other.id);
    const ids = new Set(all.map(({ id }) => id));
    return (this.#lists = {
      all,
      inside: Map.groupBy(all, ({ parent }) => (ids.has(parent) ? parent : null)),
      byCall: Map.groupBy(all, (span) => span.call_id),
    });
  }

  /** @returns {Span[]} in the order in which they began */
  get all() {
    return this.#sorted.all;
  }

  /** @param {number | null | undefined} id */
  get(id) {
    return this.#byId.get(id ?? -1);
  }

  /** @param {Span | null} span null for the turns */
  inside(span) {
    return this.#sorted.inside.get(span?.id ?? null) ?? [];
  }

  /**
   * @param {Span} span
   * @returns {Span[]} those around it, innermost first
   */
  around(span) {
    const parent = this.get(span.parent);
    return parent ? [parent, ...this.around(parent)] : [];
  }

  /**
   * @param {string} step that it ran from
   * @param {number} position among that step's
   */
  modelCall(step, position) {
    return this.all.findLast((span) => span.at === step && span.position === position);
  }

  /**
   * The step to show for a span: the one that its work made, or else the one that it ran from.
   * @param {Run} run
   * @param {Span} span
   * @returns {Step | undefined}
   */
  stepOf(run, span) {
    const last = ["turn", "graph"].includes(span.kind) && this.inside(span).at(-1);
    if (last) return this.stepOf(run, last);
    const from = run.steps.get(span.at);
    return from && (run.ledTo(from) ?? from);
  }

  /**
   * The sub-agent whose tool call gave a result.
   * @param {Run} run
   * @param {number} number of the result's message
   * @returns {Span | undefined}
   */
  agentBehind(run, number) {
    const { answers, says } = run.items[number];
    /** @param {Span} call */
    const gaveIt = ({ output }) =>
      output && numbersIn(outline(run, output)).some((one) => run.items[one].says === says);
    const id = seen(() => {
      // A model may use a call's id again in a later turn.
      const calls = this.#sorted.byCall.get(answers) ?? [];
      const call = calls.length === 1 ? calls[0] : calls.findLast(gaveIt);
      return call && this.inside(call).findLast(({ kind }) => kind === "graph")?.id;
    });
    return this.get(id);
  }
}
