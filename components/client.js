// Talks to one session on the server. Commands are numbered and resent until they are acknowledged.

/** @import { PageCommand, ExportOptions, Numbered, Result, Reply, Request, Results } from "./protocol.js" */

const IDLE_MS = 1500; // less than a server takes to start, so that the page notices each restart
const SOON_MS = 100;
const PROGRAM_MS = 400; // a program may call its graph at any time
const RETRY_MS = 1000;
const BESIDE_THE_RUN = [
  "watch",
  "trial",
  "sample",
  "plan test",
  "save test",
  "unfold",
  "cost",
  "store",
  "stacks",
  "follow",
  "prepare to follow",
  "compare request",
];
// Not kept in sessionStorage, which a duplicated tab would inherit.
const TAB = crypto.getRandomValues(new Uint32Array(2)).join("-");
let numbered = 0;

/** The server refused a command, or could not be asked. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {string} [code]
   */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

/**
 * @typedef {object} Page
 * @property {() => Partial<Request>} wants what it has, and what it shows
 * @property {(reply: Reply) => void} absorb
 * @property {(text: string) => void} trouble
 * @property {(times: number) => void} gone the server has stopped, or has said so often that it lacks the session
 */

export class Client {
  /** @type {Numbered[]} */
  #unsent = [];
  /** @type {Map<number, {command: PageCommand, resolve: (value: any) => void, reject: (error: Refusal) => void}>} */
  #awaited = new Map();
  /** @type {number[]} */
  #received = [];
  #active = false;
  #again = false;
  #closed = false;
  #answering = true;
  #timesGone = 0;
  #quietMs = IDLE_MS;
  #timer = 0;

  /**
   * @param {string} base
   * @param {string} session
   * @param {Page} page
   */
  constructor(base, session, page) {
    this.session = session;
    this.url = `${base}sessions/${session}`;
    this.page = page;
  }

  get pending() {
    return this.#awaited.size > 0;
  }

  /** Whether a command is pending that the controls are to wait for. */
  get working() {
    return [...this.#awaited.values()].some(({ command }) => !BESIDE_THE_RUN.includes(command.do));
  }

  /**
   * @template {PageCommand} C
   * @param {C} command
   * @returns {Promise<Results[C["do"]]>}
   */
  send(command) {
    return new Promise((resolve, reject) => {
      const number = ++numbered;
      this.#unsent.push({ number, command });
      this.#awaited.set(number, { command, resolve, reject });
      this.sync();
    });
  }

  async sync(idle = false) {
    this.#again = this.#active;
    if (this.#active || this.#closed) return;
    this.#active = true;
    clearTimeout(this.#timer);
    const wait = await this.#exchange(idle);
    this.#active = false;
    if (wait === 0 || (this.#again && wait !== RETRY_MS)) this.sync();
    else this.#timer = setTimeout(() => this.sync(true), wait);
  }

  /**
   * @param {boolean} idle
   * @returns {Promise<number>} how long to wait before the next exchange
   */
  async #exchange(idle) {
    const [commands, received] = [[...this.#unsent], [...this.#received]];
    /** @type {Request} */
    const request = { tab: TAB, idle, commands, received, ...this.page.wants() };
    let response, body;
    try {
      response = await post(this.url, request);
      body = await response.text();
    } catch {
      if (this.#closed) return RETRY_MS;
      if (this.#answering) this.page.gone(0);
      this.#answering = false;
      this.page.trouble("The server is not answering. Start Loopscope again, and this page will return.");
      return RETRY_MS;
    }
    if (this.#closed) return IDLE_MS;
    this.#answering = true;
    this.#unsent.splice(0, commands.length);
    this.#received.splice(0, received.length);
    if (response.status === 410) {
      this.#refuseAll("The server had closed this run, so that was not done. Try it again.");
      this.page.gone(++this.#timesGone);
      return RETRY_MS;
    }
    if (!response.ok) {
      for (const { number } of commands) this.#settle(number, { error: body });
      if (!commands.length) this.page.trouble(body);
      return IDLE_MS;
    }
    /** @type {Reply} */
    const reply = JSON.parse(body);
    for (const [number, result] of Object.entries(reply.results)) this.#settle(Number(number), result);
    this.page.absorb(reply);
    return this.#pause(reply);
  }

  /** @param {Reply} reply */
  #pause({ state, entries }) {
    // Subgraphs that run side by side reach their first steps one by one, some after the command has ended.
    const more = entries.some((entry) => entry.owner) && state.paused.length > 0;
    this.#quietMs = more ? SOON_MS : Math.min(this.#quietMs * 2, IDLE_MS);
    if (state.busy || state.loading || this.pending) return 0;
    if (state.running.length) return SOON_MS;
    return state.attached && state.holds ? PROGRAM_MS : this.#quietMs;
  }

  /**
   * @param {number} number
   * @param {Result} result
   */
  #settle(number, { value, error, code }) {
    const promise = this.#awaited.get(number);
    this.#awaited.delete(number);
    this.#received.push(number);
    if (error === undefined) promise?.resolve(value);
    else promise?.reject(new Refusal(error, code));
  }

  /** @param {string} error */
  #refuseAll(error) {
    this.#unsent = [];
    for (const number of [...this.#awaited.keys()]) this.#settle(number, { error });
  }

  /**
   * @param {string} ending
   * @param {ExportOptions} options
   */
  async download(ending, options) {
    const response = await post(`${this.url}/export.${ending}`, options);
    if (!response.ok) throw new Refusal(await response.text());
    return response.blob();
  }

  close() {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#refuseAll(""); // the page has gone on to another run, and has nothing to say of these
    navigator.sendBeacon(`${this.url}/leave?tab=${TAB}`);
  }
}

/**
 * @param {string} url
 * @param {Request | ExportOptions} body
 */
function post(url, body) {
  return fetch(url, { method: "POST", body: JSON.stringify(body) });
}
