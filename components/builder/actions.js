// What the mouse and the keyboard both do on the diagram. Each asks for what it lacks, and sends one edit.

import { h, nodeName } from "../dom.js";
import { choose } from "./menu.js";
import { END, START } from "./protocol.js";
import { zoomTo } from "./steady.js";
import { store } from "./store.js";
import { find, middleOf } from "./surface.js";

/** @import { Point } from "./menu.js" */
/** @import { Part } from "./protocol.js" */
/** @import { Surface } from "./surface.js" */

export class Actions {
  /** @param {Surface} surface */
  constructor(surface) {
    this.surface = surface;
  }

  /**
   * A new node in an edge, after a node, or on its own.
   * @param {Part | null} part
   * @param {{type?: string, at?: Point, branch?: boolean}} [given] `branch` leaves a node's edges as they are
   */
  async add(part, { type, at = middleOf(this.surface, part), branch = false } = {}) {
    const types = (store.view?.types ?? []).map((one) => ({ ...one, icon: one.value }));
    const chosen = type ?? (await this.#choose(at, "Add a node", types));
    if (!chosen) return;
    if (!part || !("node" in part) || !branch) {
      await store.send({ do: "add", type: chosen, into: part ?? undefined });
      return;
    }
    const how = await this.#how(part.node, at);
    if (how !== null) await store.send({ do: "add", type: chosen, after: part.node, how });
  }

  /**
   * @param {string} source
   * @param {string} [target]
   */
  async connect(source, target, at = middleOf(this.surface, { node: source })) {
    const to = target ?? (await this.#target(at, `From ${nodeName(source)} to`));
    const how = to && (await this.#how(source, at));
    if (to && how !== null) await store.send({ do: "connect", source, target: to, how });
  }

  /**
   * @param {{source: string, target: string}} arrow
   * @param {string} [target]
   */
  async redirect(arrow, target) {
    const to = target ?? (await this.#target(middleOf(this.surface, arrow), "Lead this edge to"));
    if (to && to !== arrow.target) await store.send({ do: "redirect", ...arrow, to });
  }

  /** Select a node by its name, which in a large design is quicker than looking for it. */
  async findNode() {
    const node = await this.#target(middleOf(this.surface, null), "Find a node");
    if (!node) return;
    zoomTo(this.surface, node);
    await store.select({ node });
  }

  /**
   * A field over the node itself.
   * @param {string} node
   */
  rename(node) {
    const shape = find(this.surface, { node })?.element.querySelector(":scope > path");
    if (!shape || !this.#isOwn(node)) return;
    const [box, frame] = [shape.getBoundingClientRect(), this.surface.element.getBoundingClientRect()];
    let over = false;
    /** @param {boolean} keep */
    const finish = (keep) => {
      if (over) return;
      over = true;
      const name = field.value.trim();
      if (field.matches(":focus")) this.surface.viewport.focus();
      field.remove();
      if (keep && name !== node) store.send({ do: "rename", node, name });
    };
    const field = h("input.rename", {
      value: node,
      "aria-label": "New name",
      spellcheck: "false",
      onblur: () => finish(true),
      onkeydown: (/** @type {KeyboardEvent} */ { key }) =>
        ["Enter", "Escape"].includes(key) && finish(key === "Enter"),
    });
    field.style.left = `${box.x + box.width / 2 - frame.x}px`;
    field.style.top = `${box.y + box.height / 2 - frame.y}px`;
    this.surface.element.append(field);
    field.focus();
    field.select();
  }

  /**
   * What can be done with a part, by the key that does it.
   * @param {Part | null} part
   * @returns {{key: string, label: string, act: () => unknown}[]}
   */
  offered(part) {
    const add = (/** @type {string} */ label) => ({ key: "A", label, act: () => this.add(part) });
    const configure = { key: "Enter", label: "Configure", act: () => store.focus("form") };
    const remove = { key: "Delete", label: "Delete", act: () => store.send({ do: "delete" }) };
    if (!part)
      return [add("Add a node"), { key: "/", label: "Find a node", act: () => this.findNode() }, configure];
    if (!("node" in part)) {
      const redirect = { key: "E", label: "Lead it to", act: () => this.redirect(part) };
      return [add("Add a node into it"), redirect, configure, remove];
    }
    if (part.node === END) return [add("Add a node before it")];
    const branch = { key: "N", label: "Add a branch", act: () => this.add(part, { branch: true }) };
    const connect = { key: "E", label: "Connect to", act: () => this.connect(part.node) };
    const rename = { key: "F2", label: "Rename", act: () => this.rename(part.node) };
    const own = part.node === START ? [] : [...(this.#isOwn(part.node) ? [rename] : []), configure, remove];
    return [add("Add a node after it"), branch, connect, ...own];
  }

  /**
   * @param {Part | null} part
   * @param {Point} at
   */
  async menu(part, at) {
    const offered = this.offered(part);
    const options = offered.map(({ key, label }) => ({ value: key, label, key }));
    const chosen = await this.#choose(at, "Edit", options);
    offered.find(({ key }) => key === chosen)?.act();
  }

  /** @param {string} node */
  #isOwn(node) {
    const type = store.view?.nodes.find(({ name }) => name === node)?.type;
    return Boolean(store.view?.types.some(({ value }) => value === type));
  }

  /**
   * @param {Point} at
   * @param {string} title
   */
  #target(at, title) {
    const nodes = (store.view?.nodes ?? []).filter(
      ({ type }) => !["start", "router", "missing"].includes(type),
    );
    const options = nodes.map(({ name, type }) => ({ value: name, label: nodeName(name), icon: type }));
    return this.#choose(at, title, options);
  }

  /**
   * How a new edge is to stand to those that the node has. Empty if there is only one way.
   * @param {string} source
   * @param {Point} at
   */
  async #how(source, at) {
    await store.settled;
    const ways = store.view?.nodes.find(({ name }) => name === source)?.ways ?? [];
    return ways.length ? this.#choose(at, `From ${nodeName(source)}, go there`, ways) : "";
  }

  /**
   * @param {Point} at
   * @param {string} title
   * @param {Parameters<typeof choose>[3]} options
   */
  async #choose(at, title, options) {
    const chosen = await choose(this.surface.element, at, title, options);
    this.surface.viewport.focus();
    return chosen;
  }
}
