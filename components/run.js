// @ts-nocheck
// The browser's copy of a run: its steps, its spans, and the numbered messages and values that they refer to.

import { Spans } from "./tree/spans.js";
import { Observed, observed, ObservedMap, seen, unseen } from "./views.js";

export const unpack = (ranges = []) =>
  ranges.flatMap(([from, to]) => Array.from({ length: to - from }, (_, i) => from + i));

/** The id of the diagram's node that runs a step's subgraph. Empty at the root. */
export const hostNode = (step) => step.scope?.replace(/\|[^|]*$/, "");

/** These lists only grow. */
function listed(lists, key) {
  const list = lists.get(key) ?? [];
  seen(() => list.length);
  return list;
}

export class Run extends Observed {
  steps = new ObservedMap();
  spans = new Spans();
  items = [];
  markup = new ObservedMap();
  whole = new ObservedMap(); // of the folded items, those that have been fetched
  opened = new ObservedMap(); // and those that are to be shown whole
  fetching = new Map();
  entries = 0;
  hasOutput = false;
  hasTrials = false;
  #parents = new Map();
  #details = new Map();
  #followers = new ObservedMap();
  #owned = new ObservedMap();

  constructor(session) {
    super();
    this.session = session;
  }

  /** How much of each of the server's lists is here. */
  get has() {
    return {
      items: this.items.length,
      markup: this.markup.size,
      entries: this.entries,
      spans: this.spans.entries,
    };
  }

  absorb({ items, markup, entries, spans }) {
    for (const item of items) this.items.push(item);
    for (const [number, html] of markup) this.markup.set(number, html);
    this.entries += entries.length;
    for (const entry of entries) {
      if (this.#details.has(entry.id)) Object.assign(this.#details.get(entry.id), entry);
      else this.#add(entry);
      this.hasTrials ||= entry.tried?.length > 0;
      this.hasOutput ||= entry.output?.length > 0;
    }
    this.spans.absorb(spans);
  }

  /** Its place in the tree never changes, and is read in long loops, so only its details are observed. */
  #add({ id, parent: parentId, owner, namespace, path, number, source, forks, ...details }) {
    const step = { id, parent: parentId, owner, namespace, path, number, source, forks };
    const parent = this.steps.get(parentId);
    this.#parents.set(step, parent);
    this.#details.set(id, details);
    step.depth = parent ? parent.depth + 1 : 0;
    step.column = parent ? parent.column + (step.source === "fork" ? 0 : 1) : 0; // a rerun starts from a copy
    step.turn = (parent?.turn ?? 0) + (step.source === "input" || !parent ? 1 : 0);
    step.version = this.steps.size;
    this.steps.set(id, Object.setPrototypeOf(step, observed(details)));
    const file = (map, key) => (map.get(key) ?? map.set(key, []).get(key)).push(step);
    file(this.#followers, step.parent);
    file(this.#owned, step.owner);
  }

  item = (number) => this.whole.get(number) ?? this.items[number];
  value = (number) => this.item(number).value;
  parent = (step) => this.#parents.get(step);
  owner = (step) => this.steps.get(step.owner);
  followers = (step) => listed(this.#followers, step.id);

  /** An item as far as the user has asked to see it. */
  shown = (number) => (this.opened.has(number) ? this.item(number) : this.items[number]);

  get hasSubgraphs() {
    return this.#owned.size > 1;
  }

  /** For work that goes through many steps. A view then depends on all of them, which is quicker to check. */
  acrossSteps(work) {
    void this.entries;
    return unseen(work);
  }

  /** The step that running this one's nodes led to. */
  ledTo = (step) => this.followers(step).find((later) => later.source === "loop");

  /** The steps of the same graph run: at the root, the whole thread. */
  level = (step) => listed(this.#owned, step.owner).filter((other) => other.namespace === step.namespace);

  /** For each subgraph run that started at a step, its steps in order. */
  children(step) {
    const owned = listed(this.#owned, step.id);
    return owned.length ? [...Map.groupBy(owned, (child) => child.namespace).values()] : [];
  }

  /** The step and those before it, newest first. */
  ancestors(step) {
    const found = [];
    const parents = this.#parents;
    for (let at = step; at; at = parents.get(at)) found.push(at);
    return found;
  }

  /** The step, and the steps of the graphs around it, innermost first. */
  enclosing(step) {
    const owner = this.owner(step);
    return owner ? [step, ...this.enclosing(owner)] : [step];
  }

  /** The newest end of a branch that passes through a step. */
  tip(step) {
    let newest = step;
    for (const queue = [step]; queue.length;) {
      const at = queue.pop();
      if (at.version > newest.version) newest = at;
      queue.push(...this.followers(at));
    }
    return newest;
  }

  /** The next step of the same branch. A failed step has none, though an edit of it follows. */
  onward = (step) => this.followers(step).find((later) => !later.forks);

  /** The end of a step's own branch. */
  end(step) {
    let last = step;
    for (let later = step; later; later = this.onward(later)) last = later;
    return last;
  }

  /** The end of each branch at a step's level, oldest first. */
  tips = (step) => this.level(step).filter((other) => !this.onward(other));

  /** The step of another branch that is as far along as this one. */
  beside = (step, tip) => this.ancestors(tip).find((other) => other.column <= step.column);

  /** Empty in a run that was shared before branches had names. */
  branchName = (step) => this.ancestors(step).find((at) => at.branch)?.branch ?? "";

  /** The tried replies that led to a step. A rerun or an edit of the step that got one leaves it behind. */
  tried(step) {
    if (!this.hasTrials) return [];
    const steps = this.ancestors(this.enclosing(step).at(-1)).reverse();
    return steps.flatMap((at, index) => ((steps[index + 1]?.source ?? "loop") === "loop" && at.tried) || []);
  }

  messages(step, key = step?.conversation) {
    return unpack(step?.exchanged?.length ? step.exchanged : step?.values?.[key]?.messages);
  }

  /** The tasks that are still to run: after a failure or a question, some may have finished. */
  pending(step) {
    const done = [...(step.done ?? [])];
    return (step.next ?? []).filter((node) => !(done.includes(node) && done.splice(done.indexOf(node), 1)));
  }

  findings = (step) => unpack(step?.findings).map(this.value);

  /** Notes are not counted, nor marked on the timeline. */
  faults = (step) => this.findings(step).filter((finding) => finding.level !== "note");

  /** Visit counts and edges taken on the way to a step, by the diagram's ids. */
  trail(step) {
    const visits = new Map();
    const edges = new Set();
    const [allDetails, parents, owners] = [this.#details, this.#parents, this.#owned];
    const walk = (last) => {
      for (const at of this.ancestors(last)) {
        const { ran = [], scope, edges: taken = [] } = allDetails.get(at.id);
        for (const node of ran.length > 1 ? new Set(ran) : ran)
          visits.set(scope + node, (visits.get(scope + node) ?? 0) + 1);
        for (const [source, target] of taken) edges.add(`${scope}${source}\n${scope}${target}`);
        if (ran.length && at.parent && owners.has(at.parent))
          for (const child of this.children(parents.get(at))) walk(child.at(-1));
      }
    };
    this.acrossSteps(() => this.enclosing(step).forEach(walk));
    return { visits, edges };
  }
}
