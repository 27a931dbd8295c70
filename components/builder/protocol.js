// The records that pass between the builders and the server. loopscope/builder/ has their other side.

/**
 * A node, or the arrow between two.
 * @typedef {{node: string} | {source: string, target: string}} Part
 * @typedef {{value: string, label: string, about?: string, key?: string}} Option
 * @typedef {{text: string, blocks: boolean}} Problem one that does not block is only a warning
 * @typedef {{name: string, type: string, traits: string[], problems: Problem[], ways: Option[]}} NodeView
 * @typedef {{source: string, target: string, problems: Problem[]}} ArrowView
 * @typedef {{text: string, place: string, part: Part | null}} ProblemView
 * @typedef {object} Item a control of the form, or a group of them
 * @property {string} id
 * @property {string} kind
 * @property {string} label
 * @property {any} value
 * @property {Option[]} options
 * @property {string} about
 * @property {string} hint shown while it is empty
 * @property {boolean} disabled
 * @property {Problem[]} problems
 * @property {Item[]} items
 * @typedef {{title: string, icon: string, items: Item[]}} Form
 * @typedef {import("../protocol.js").Drawing & {draft: string}} Draft
 * @typedef {{workspace: string, revision: number, form: Form, can_undo: boolean, can_redo: boolean}} LoopView
 * @typedef {LoopView & {types: Option[], nodes: NodeView[], arrows: ArrowView[], selected: Part | null,
 *   problems: ProblemView[], failure: string | null, draft: Draft | null, card: string | null,
 *   can_retry: boolean}} View of a graph
 * @typedef {{do: "select", part: Part | null}
 *   | {do: "add", type: string, into?: Part, after?: string, how?: string}
 *   | {do: "connect", source: string, target: string, how?: string}
 *   | {do: "redirect", source: string, target: string, to: string}
 *   | {do: "rename", node: string, name: string}
 *   | {do: "set", field: string, value: unknown}
 *   | {do: "delete" | "undo" | "redo" | "build"}} Edit
 * @typedef {{debugger?: any, redraw?: boolean, refused?: string, unreachable?: boolean, focus?: string,
 *   renamed?: Record<string, string>}} Answer
 */

export const START = "__start__";
export const END = "__end__";

/** @param {Problem[]} problems */
export const levelOf = (problems) =>
  problems.length > 0 && (problems.some(({ blocks }) => blocks) ? "fault" : "warning");

/** @param {Part | null | undefined} part */
export const keyOf = (part) => (!part ? null : "node" in part ? part.node : `${part.source}\n${part.target}`);
