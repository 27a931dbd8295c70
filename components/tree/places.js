// Where each message and value of a run came in. One that was passed on unchanged has only that one place.

/** @import { Stored } from "../protocol.js" */
/** @import { Run } from "../run.js" */
/** @import { Span } from "./spans.js" */
/** @typedef {{span?: number, step?: string, pane?: string, part: string}} Place */
/** @typedef {Place & {key: string, item: number | null, text?: string}} Spot an item, or a text of its own */

const CALLS = ["tool", "model", "retriever", "store", "http", "embedding"];

/**
 * Every place that holds items, those where a text comes into a run first.
 * @param {Run} run
 * @returns {Generator<[Stored | null | undefined, Place]>}
 */
function* places(run) {
  const spans = run.spans.all;
  const isACall = (/** @type {Span} */ span) => CALLS.includes(span.kind);
  for (const { id, input } of run.spans.inside(null)) {
    // A turn also has all that its thread loaded, which came in earlier.
    const fields = run.items[input?.fields ?? -1]?.fields;
    yield [
      fields?.find((/** @type {any} */ one) => one.label === "input") ?? input,
      { span: id, part: "input" },
    ];
  }
  for (const { id, output } of spans.filter(isACall)) yield [output, { span: id, part: "output" }];
  for (const span of spans.filter(isACall))
    for (const part of /** @type {const} */ (["input", "received", "question"]))
      yield [span[part], { span: span.id, part }];
  for (const span of spans.filter((one) => !isACall(one) && one.kind !== "turn").reverse())
    yield [span.output, { span: span.id, part: "output" }];
  for (const step of run.steps.values()) {
    const at = { step: step.id };
    yield [{ messages: step.exchanged ?? [] }, { ...at, pane: "Messages", part: "messages" }];
    for (const [key, stored] of Object.entries(step.values ?? {}))
      yield [stored, { ...at, pane: key === step.conversation ? "Messages" : "State", part: key }];
    const printed = run.ledTo(step) ?? step;
    yield [{ list: step.output ?? [] }, { step: printed.id, pane: "Output", part: "output" }];
    const asked = (step.questions ?? []).flatMap((/** @type {any} */ one) => [one.value, one.answer]);
    for (const item of asked.filter(Number.isInteger))
      yield [{ item }, { ...at, pane: "Messages", part: "question" }];
    for (const item of [step.failure, step.locals].filter(Number.isInteger))
      yield [{ item }, { ...at, pane: "Messages", part: "failure" }];
  }
  for (const span of spans)
    for (const part of /** @type {const} */ (["input", "output"]))
      yield [span[part], { span: span.id, part }];
}

/**
 * @param {Run} run
 * @returns {Spot[]} in the order of the run
 */
export function spotsOf(run) {
  const { items, spans } = run;
  /** @type {Spot[]} */
  const spots = [];
  // For each item that has its place, a later number before which all have. Most requests repeat the last.
  const placedUpTo = new Uint32Array(items.length + 1);
  /** @param {number} from */
  function nextUnplaced(from) {
    let number = from;
    while (placedUpTo[number]) number = placedUpTo[number];
    if (number > from) placedUpTo[from] = number;
    return number;
  }
  /** @type {Map<string, Set<string | null>>} the ids of the messages that say the same */
  const said = new Map();
  const paths = new Set();

  /** A message may be given its id only as it is stored. @param {any} item */
  function isKnown({ says, id }) {
    const ids = said.get(says) ?? new Set();
    const known = id ? ids.has(id) || ids.delete(null) : ids.size > 0;
    if (id || !known) said.set(says, ids.add(id ?? null));
    return known;
  }

  /** @type {(stored: Stored, place: Place) => void} */
  function add({ item, message, fields, list, messages }, place) {
    const one = item ?? message ?? fields;
    for (const [from, to] of one === undefined ? (list ?? messages ?? []) : [[one, one + 1]]) {
      for (let number = nextUnplaced(from); number < to; number = nextUnplaced(number)) {
        placedUpTo[number] = number + 1;
        const found = items[number];
        if (fields === undefined && !(found.says && isKnown(found)))
          spots.push({ ...place, item: number, key: `item ${number}` });
        for (const field of fields === undefined ? [] : found.fields) {
          if (found.form === "files" && !paths.has(field.label))
            spots.push({ ...place, item: field.item, key: `path ${field.label}`, text: field.label });
          if (found.form === "files") paths.add(field.label);
          add(field, place);
        }
      }
    }
  }

  for (const [stored, place] of places(run)) if (stored) add(stored, place);
  for (const span of spans.all) {
    const { id, error } = span;
    if (error && !spans.inside(span).some((inner) => inner.error === error))
      spots.push({ span: id, part: "error", item: null, key: `span ${id}`, text: error });
  }
  const order = (/** @type {Spot} */ { span, step }) => span ?? 1e9 + run.steps.get(step).version;
  return spots.sort((one, other) => order(one) - order(other));
}
