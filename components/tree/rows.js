// Which spans get a row of the call tree. Those that only wrap another are folded into it.

/** @import { Run } from "../run.js" */
/** @import { Span } from "./spans.js" */
/**
 * @typedef {object} Row
 * @property {Span} span
 * @property {Row[]} inside
 * @property {Span[]} folded the other spans that it stands for
 * @property {Span} [node] that did nothing but make this call
 * @property {Span} [agent] the one graph that it ran
 */

const CALLS = ["model", "tool", "middleware", "retriever"];

/**
 * @param {Run} run
 * @param {boolean} whole whether each span gets a row
 * @returns {Row[]} the turns
 */
export function rowsOf(run, whole) {
  const { spans } = run;

  /** @param {Span} span */
  function isIdle({ status, name, at }) {
    const from = status === "ok" && name.includes(".") && run.steps.get(at);
    return Boolean(from && run.ledTo(from)?.idle);
  }

  /**
   * @param {Span} span
   * @returns {Row[]}
   */
  function inItsPlace(span) {
    const inside = spans.inside(span).flatMap(inItsPlace);
    const only = inside.length === 1 ? inside[0] : null;
    if (whole) return [{ span, inside, folded: [] }];
    if (span.kind === "node" && !inside.length && isIdle(span)) return [];
    const isAWrapper =
      span.kind === "node" && CALLS.includes(only?.span.kind ?? "") && only?.span.status === span.status;
    if (span.folded || isAWrapper) {
      inside[0]?.folded.push(span);
      if (only && isAWrapper) only.node = span;
      return inside;
    }
    const [graph, another] = inside.filter((row) => row.span.kind === "graph");
    if (graph && !another && span.kind !== "turn" && graph.span.status === span.status) {
      const together = inside.flatMap((row) => (row === graph ? graph.inside : [row]));
      return [{ span, inside: together, folded: [graph.span], agent: graph.span }];
    }
    return [{ span, inside, folded: [] }];
  }

  return spans.inside(null).flatMap(inItsPlace);
}

/**
 * How many calls failed inside a row, not counting those that only passed a failure on.
 * @param {Row} row
 * @returns {number}
 */
export const failuresIn = (row) =>
  row.inside.reduce((sum, inner) => sum + (failuresIn(inner) || Number(inner.span.status === "error")), 0);
