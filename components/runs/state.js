// What the list shows and what is selected in it. It stays while another tab is open.

import { messageOf } from "./server.js";

/** @import { Chosen, Listing, Order, RunAt, RunRow, Wanted } from "./protocol.js" */
/** @import { Server } from "./server.js" */

const FOLLOW_MS = 1000;
const SERVER_MS = 15_000; // others depend on an Agent Server too
const MOST_DOUBLINGS = 4;
const REST_FACTOR = 10; // a list that is slow to read is read less often

/** @param {RunAt} run */
export const keyOf = (run) => `${run.place} ${run.id}`;

export class ListState {
  /** @type {Wanted} */
  wanted = {
    place: "",
    search: "",
    faulty: false,
    status: null,
    graph: "",
    order: "active",
    ascending: false,
  };
  /** @type {Listing | null} */
  listing = null;
  /** The filter that `listing` is the answer to. */
  answered = this.wanted;
  /** @type {Map<string, Chosen>} in the order in which they were selected, on any page */
  selected = new Map();
  isLoading = true;
  problem = "";
  /** @type {string[]} what came of the last deletion */
  outcome = [];
  #page = 0;
  #requests = 0;
  #timer = 0;
  #failures = 0; // in a row

  /**
   * @param {Server} server
   * @param {() => void} changed
   * @param {() => boolean} isSeen
   */
  constructor(server, changed, isSeen) {
    this.server = server;
    this.changed = changed;
    this.isSeen = isSeen;
  }

  get rows() {
    return this.listing?.page.rows ?? [];
  }

  /** Why each place that the list leaves out could not be read. */
  get unread() {
    return this.listing?.page.unread ?? [];
  }

  get isFiltered() {
    const { search, faulty, status, graph } = this.answered;
    return Boolean(search || faulty || status || graph);
  }

  /** @param {Partial<Wanted>} change */
  want(change) {
    this.wanted = { ...this.wanted, ...change };
    this.outcome = [];
    return this.turnTo(0);
  }

  /** The largest or latest first, and a second time the other way round. @param {Order} order */
  sortBy(order) {
    return this.want({ order, ascending: this.wanted.order === order && !this.wanted.ascending });
  }

  /** @param {number} page */
  turnTo(page) {
    this.#page = page;
    this.isLoading = true;
    this.changed();
    return this.read();
  }

  /** Reads the page, and goes on doing so while it is seen. Only the latest request's answer counts. */
  async read() {
    clearTimeout(this.#timer);
    const [number, wanted, began] = [++this.#requests, this.wanted, performance.now()];
    const answer = await this.server.ask({ do: "list", wanted, page: this.#page }).catch(messageOf);
    if (number !== this.#requests) return;
    if (typeof answer === "string") {
      this.problem = answer;
      if (this.isLoading) this.listing = null; // those rows are of another filter
    } else {
      [this.listing, this.#page, this.problem] = [answer, answer.page.number, ""];
    }
    [this.answered, this.isLoading] = [wanted, false];
    this.changed();
    this.#failures = this.problem || this.unread.length > 0 ? this.#failures + 1 : 0;
    this.#readAfter(Math.max(this.#shortestRest, (performance.now() - began) * REST_FACTOR));
  }

  get #shortestRest() {
    const listed = this.server.host.data.places.filter(({ id }) => ["", id].includes(this.wanted.place));
    if (!listed.some((place) => place.is_a_server)) return FOLLOW_MS;
    return SERVER_MS * 2 ** Math.min(this.#failures, MOST_DOUBLINGS);
  }

  /** @param {number} delay */
  #readAfter(delay) {
    this.#timer = setTimeout(() => (this.isSeen() ? this.read() : this.#readAfter(FOLLOW_MS)), delay);
  }

  /** @param {RunRow[]} rows @param {boolean} on */
  select(rows, on) {
    for (const row of rows) {
      const title = row.is_named ? row.name : row.input;
      if (on) this.selected.set(keyOf(row), { place: row.place, id: row.id, title });
      else this.selected.delete(keyOf(row));
    }
    this.changed();
  }

  /** On every page, of the user's own runs. */
  async selectAll() {
    const all = await this.server.ask({ do: "all", wanted: this.answered }).catch(messageOf);
    if (typeof all === "string") this.problem = all;
    else this.selected = new Map(all.map((run) => [keyOf(run), run]));
    this.changed();
  }

  /** @param {(run: Chosen) => boolean} stays */
  keepSelected(stays) {
    this.selected = new Map([...this.selected].filter(([, run]) => stays(run)));
    this.changed();
  }
}
