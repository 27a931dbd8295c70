// Talks to one session on the server. Commands are numbered and resent until they are acknowledged.

const IDLE_MS = 3000;
const RETRY_MS = 1000;
// Not kept in sessionStorage, which a duplicated tab would inherit.
const TAB = crypto.getRandomValues(new Uint32Array(2)).join("-");
let numbered = 0;

export class Connection {
  #unsent = [];
  #awaited = new Map();
  #received = [];
  #active = false;
  #again = false;
  #closed = false;
  #timer;

  /** `page` says what it has and wants (`wants`), and is told of replies (`absorb`) and trouble. */
  constructor(base, session, page) {
    this.session = session;
    this.url = `${base}sessions/${session}`;
    this.page = page;
  }

  get pending() {
    return this.#awaited.size;
  }

  send(command) {
    return new Promise((resolve, reject) => {
      const number = ++numbered;
      this.#unsent.push({ ...command, number });
      this.#awaited.set(number, { resolve, reject });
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

  async #exchange(idle) {
    const [commands, received] = [[...this.#unsent], [...this.#received]];
    let response, reply;
    try {
      response = await post(this.url, { tab: TAB, idle, commands, received, ...this.page.wants() });
      reply = response.ok ? await response.json() : await response.text();
    } catch {
      if (!this.#closed)
        this.page.trouble("The server is not answering. Start Loopscope again; your run is stored.");
      return RETRY_MS;
    }
    if (this.#closed) return IDLE_MS;
    this.#unsent.splice(0, commands.length);
    this.#received.splice(0, received.length);
    if (!response.ok) {
      for (const { number } of commands) this.#settle(number, { error: reply });
      if (response.status === 410) this.page.gone();
      else if (!commands.length) this.page.trouble(reply);
      return IDLE_MS;
    }
    for (const [number, result] of Object.entries(reply.results)) this.#settle(Number(number), result);
    this.page.absorb(reply);
    return reply.state.busy || reply.state.loading || this.pending ? 0 : IDLE_MS;
  }

  #settle(number, result) {
    const promise = this.#awaited.get(number);
    this.#awaited.delete(number);
    this.#received.push(number);
    if ("error" in result) promise?.reject(new Error(result.error));
    else promise?.resolve(result.value);
  }

  async download(ending, options) {
    const response = await post(`${this.url}/export.${ending}`, options);
    if (!response.ok) throw new Error(await response.text());
    return response.blob();
  }

  close() {
    this.#closed = true;
    clearTimeout(this.#timer);
    navigator.sendBeacon(`${this.url}/leave?tab=${TAB}`);
  }
}

function post(url, body) {
  return fetch(url, { method: "POST", body: JSON.stringify(body) });
}
