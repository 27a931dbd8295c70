// Joins the page's parts to the server. Back and the timeline only move the cursor. What Step, Into, Out
// and Continue do is decided on the server, which knows the breakpoints.

import { Clicks } from "./clicks.js";
import { Client, Refusal } from "./client.js";
import { agrees } from "./confirm.js";
import { Cursor } from "./cursor.js";
import { noteFocus } from "./keys.js";
import { NO_STATE } from "./protocol.js";
import { hostNode, Run } from "./run.js";
import { Focus } from "./tree/focus.js";
import { Observed, observed, unseen } from "./views.js";

/** @import { Answer, Check, PageCommand, Control, Drawing, Moving, OpenRun, Place, Restart, Reply, Results, Retry, State, UseSample, Verb } from "./protocol.js" */
/** @import { Remembered, Step } from "./cursor.js" */
/**
 * @template {Moving} C
 * @typedef {C extends unknown ? Omit<C, "revision"> : never} Unrevised
 */
/**
 * @typedef {object} Host
 * @property {HTMLElement} element
 * @property {() => void} redraw
 * @property {() => void} redrawControls
 * @property {() => void} openInspector
 * @property {string} [base] this and the rest are there only on the live page
 * @property {(session: string) => void} [switched]
 * @property {(times: number) => void} [gone]
 */

export class Controller extends Observed {
  run = new Run(undefined);
  state = observed({ ...NO_STATE });
  focus = new Focus(this);
  /** @type {Drawing | null} */
  drawing = null;
  /** @type {Set<string>} */
  expanded = new Set();
  error = "";
  /** Why a click was not used. Unlike an error it outlasts news of the run, until the user does something else. */
  unusedClick = "";
  pane = "Messages";
  /** @type {object | null} */
  node = null;
  /** @type {import("./builder/builder.js").Editor | null} while the diagram shows a design that can be edited */
  editor = null;
  /** @type {Client | null} */
  #client = null;
  #clicks = new Clicks();
  #cursor = new Cursor(this);
  #offline = "";
  /** @type {Set<string>} of the expanded nodes, those that are so only while the shown step is inside them */
  #entered = new Set();
  /** @type {{session: string, span?: number, text?: string} | null} */
  #wanted = null;

  /** @param {Host} host */
  constructor(host) {
    super();
    this.host = host;
  }

  /**
   * Show another session. Clicks that were meant for the old one are dropped.
   * @param {string} session
   * @param {Remembered | null} remembered
   * @param {string} [first] the server's first reply, if it came along with the session's id
   */
  connect(session, remembered, first) {
    if (session === this.session) return;
    this.#clicks.drop();
    this.#clicks.track(this.#switchTo(session, remembered, first)).then(this.host.redrawControls);
  }

  /**
   * @param {string} session
   * @param {Remembered | null} remembered
   * @param {string} [first]
   * @returns {Promise<void>} once it is shown
   */
  #switchTo(session, remembered, first) {
    this.#client?.close();
    const previous = this.run;
    return new Promise((shown) => {
      const client = new Client(this.host.base ?? "", session, {
        wants: () => ({
          ...(this.run === previous ? {} : this.run.has),
          shown: this.run === previous ? remembered?.id : this.#cursor.pinned,
          drawing: this.drawing?.key,
          expanded: [...this.expanded],
        }),
        absorb: (reply) => {
          // The old run stays on screen until the new one is here, so that a toggle does not flicker.
          this.#absorb(reply, this.run === previous && (() => this.#reset(reply, remembered)));
          shown();
        },
        trouble: (text) => this.#change(() => (this.#offline = text)),
        gone: (times) => this.host.gone?.(times),
      });
      this.#client = client;
      if (first) client.page.absorb(JSON.parse(first));
      client.sync();
    });
  }

  /**
   * Once a session has been read, select a span of it, or search it for a text.
   * @param {string} session
   * @param {number} [span]
   * @param {string} [text]
   */
  openAt(session, span, text) {
    this.#wanted = span || text ? { session, span, text } : null;
    this.#goWhereWanted();
  }

  #goWhereWanted() {
    if (!this.#wanted || this.#wanted.session !== this.run.session || this.state.loading) return;
    const [{ span, text }, { focus }] = [this.#wanted, this];
    this.#wanted = null;
    if (text) focus.find(text, !span);
    if (span) focus.select(span);
  }

  disconnect() {
    this.#client?.close();
    this.#client = null;
  }

  /** @param {Drawing} drawing of a design that is not compiled, and so has no run */
  showDraft(drawing) {
    this.#clicks.drop();
    this.disconnect();
    this.run = new Run(undefined);
    this.#cursor = new Cursor(this);
    this.focus = new Focus(this);
    this.#offline = "";
    this.#takeState(NO_STATE);
    this.#change(() => Object.assign(this, { drawing, error: "" }));
  }

  /** @param {any} shared an exported run */
  load(shared) {
    this.run.absorb(shared);
    for (const [number, item] of Object.entries(shared.whole)) this.run.whole.set(Number(number), item);
    const { at, model, notice } = shared;
    this.#takeState({ ...NO_STATE, place: { ...NO_STATE.place, at }, model, notice });
    this.drawing = shared.drawing;
    this.host.redraw();
  }

  /**
   * @param {Reply} reply
   * @param {Remembered | null} remembered
   */
  #reset(reply, remembered) {
    this.run = new Run(this.session);
    this.run.absorb(reply);
    this.#cursor = new Cursor(this, remembered);
    this.focus = new Focus(this);
    this.error = "";
  }

  /**
   * @param {Reply} reply
   * @param {false | (() => void)} reset for a session's first reply
   */
  #absorb(reply, reset) {
    const lists = [reply.entries, reply.spans, reply.markup];
    const news = lists.some((list) => list.length) || reply.drawing || this.#offline || reset;
    if (reset) reset();
    else this.run.absorb(reply);
    const changed = this.#takeState(reply.state);
    const moved = changed.includes("revision");
    if (moved) this.error = "";
    this.drawing = reply.drawing ?? this.drawing;
    this.#offline = "";
    this.#cursor.heardState(moved);
    if (news || changed.length) this.#change();
    else this.host.redrawControls();
    this.#goWhereWanted();
  }

  /**
   * A field that says the same as before stays the same object, so that its views are left alone.
   * @param {State} state
   * @returns {string[]} the fields that have changed
   */
  #takeState(state) {
    const before = /** @type {Record<string, unknown>} */ (this.state);
    const changed = Object.entries(state).filter(
      ([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key]),
    );
    Object.assign(this.state, Object.fromEntries(changed));
    return changed.map(([key]) => key);
  }

  /** @param {() => void} [action] */
  #change(action) {
    action?.();
    const around = this.step ? this.run.enclosing(this.step) : [];
    /** @type {string[]} */
    const hosts = around.map(hostNode);
    const entered = hosts.filter((id) => id && !this.expanded.has(id));
    const left = [...this.#entered].filter((id) => !hosts.includes(id));
    for (const id of entered) for (const ids of [this.expanded, this.#entered]) ids.add(id);
    for (const id of left) for (const ids of [this.expanded, this.#entered]) ids.delete(id);
    if (entered.length || left.length || (this.step && !this.step.values)) this.#client?.sync();
    this.host.redraw();
  }

  get live() {
    return Boolean(this.#client);
  }
  get session() {
    return this.#client?.session;
  }
  get drivable() {
    return this.live && this.state.drivable && !this.state.elsewhere;
  }
  /** Whether this tab can set breakpoints, and step what they hold. */
  get holds() {
    return this.live && this.state.holds && !this.state.elsewhere;
  }

  /** Whether anything has run that Calls could show. */
  get hasCalls() {
    return this.run.steps.size > 2 || this.run.spans.all.some(({ kind, note }) => kind !== "turn" || note);
  }
  /** The pane of what was selected last, if it is still there. */
  get selection() {
    const isACall = this.focus.selected !== null && (this.pane !== "Node" || !this.node);
    return isACall ? "Call" : this.node && "Node";
  }

  /** Whether Step would give the graph an input that has been waiting for it. */
  get startsHere() {
    return this.state.waiting_input?.after === (this.step?.id ?? null);
  }

  get working() {
    return this.state.busy || this.#clicks.waiting || Boolean(this.#client?.working);
  }
  get unreachable() {
    return Boolean(this.#offline);
  }
  get problem() {
    return this.#offline || this.state.problem;
  }
  get following() {
    return this.#cursor.following;
  }
  get step() {
    return this.#cursor.step;
  }
  get place() {
    return this.#cursor.place;
  }
  get branch() {
    return this.#cursor.branch;
  }
  /** @returns {Step | undefined} the end of the shown branch of the root graph */
  get tip() {
    const root = this.step && this.run.enclosing(this.step).at(-1);
    return root && (root === this.step ? this.branch.at(-1) : this.run.tip(root));
  }
  get later() {
    return this.#cursor.later;
  }
  get earlier() {
    return this.#cursor.earlier;
  }

  /**
   * @param {Step | undefined} step
   * @param {Step} [tip] the end of the branch to show it on
   */
  show(step, tip) {
    if (!step) return;
    if (this.run.session === this.session) this.#clicks.drop();
    this.#change(() => {
      this.#cursor.moveTo(step, tip);
      this.error = this.unusedClick = "";
    });
  }

  back = () => this.show(this.earlier);

  /**
   * Step, Into, Out or Continue.
   * @param {Verb} verb
   * @param {boolean} [repeated] by a double click, or a key that is held down
   */
  control(verb, repeated = false) {
    if (!this.live) return this.show(this.#cursor.inSharedRun(verb));
    const ahead = repeated || this.#clicks.waiting;
    const send = async () => {
      if (!this.step && !this.startsHere) return;
      const where = { at: this.step?.id ?? null, toward: this.branch.at(-1)?.id };
      await this.#withConsent({ do: "control", verb, ahead, ...where }, "Go on");
    };
    return this.attempt(this.#clicks.queue(send));
  }

  /**
   * Send a command that moves the run from the state that is shown, and follow where it goes.
   * @template {Unrevised<Moving>} C
   * @param {C} command
   */
  drive(command) {
    return this.#clicks.track(this.#move(command));
  }

  /**
   * As `drive`, for a command that may run more than its button says. The server then asks first.
   * @param {Unrevised<Answer | Retry | UseSample>} command
   * @param {string} verb on the button that agrees
   */
  driveWithConsent(command, verb) {
    return this.#clicks.track(this.#withConsent(command, verb));
  }

  /**
   * @param {Unrevised<Answer | Retry | UseSample | Control>} command
   * @param {string} verb
   */
  async #withConsent(command, verb) {
    const result = await this.#move(command);
    if (!("warnings" in result)) return;
    this.#clicks.drop(); // those that wait were given without knowing this
    const { revision } = this.state;
    if (!(await agrees(this.host.element, result.warnings, verb))) return;
    if (revision !== this.state.revision) throw new Error("The run moved on meanwhile, so nothing was done.");
    await this.drive({ ...command, confirmed: true });
  }

  /**
   * @template {Unrevised<Moving>} C
   * @param {C} command
   * @returns {Promise<Results[C["do"]]>}
   */
  async #move(command) {
    const { series } = this.#clicks;
    const restoreFocus = noteFocus(this.host.element);
    this.report("");
    this.#cursor.moveFrom(command.at, command.do !== "control");
    try {
      const result = await this.ask(/** @type {Moving} */ ({ ...command, revision: this.state.revision }));
      if (series === this.#clicks.series && result && "at" in result) this.#land(result);
      return /** @type {Results[C["do"]]} */ (result);
    } finally {
      if (series === this.#clicks.series) this.#cursor.moveFrom(null);
      restoreFocus();
    }
  }

  /** @param {Place} place */
  #land(place) {
    const [step, shown] = [this.step, JSON.stringify(this.place)];
    this.#cursor.land(place);
    if (step !== this.step || shown !== JSON.stringify(this.place)) this.#change();
  }

  /**
   * @template {PageCommand} C
   * @param {C} command
   * @returns {Promise<Results[C["do"]]>}
   */
  async ask(command) {
    try {
      return await this.#send(command);
    } catch (problem) {
      if (!(problem instanceof Refusal && problem.code === "new_worker")) throw problem;
      this.#clicks.drop(); // those that wait were given without knowing this
      const [title, { revision }] = ["This needs a new worker", this.state];
      if (!(await agrees(this.host.element, [problem.message], "Start a new worker", title))) {
        throw new Error("Nothing was run, and the worker is kept.", { cause: problem });
      }
      await this.#send({ do: "agree to new worker" });
      return this.#send("revision" in command ? { ...command, revision } : command);
    }
  }

  /**
   * @template {PageCommand} C
   * @param {C} command
   * @returns {Promise<Results[C["do"]]>}
   */
  #send(command) {
    if (!this.#client) return Promise.reject(new Error("This page is not connected to Loopscope."));
    const client = this.#client;
    const sent = unseen(() => client.send(command)); // a view may ask, and does not depend on what is sent
    // After the callers that wait for the same promise, which may send the next click.
    const redraw = () => setTimeout(this.host.redrawControls);
    sent.then(redraw, redraw);
    queueMicrotask(this.host.redrawControls);
    return sent;
  }

  /** @param {PageCommand} command */
  tell(command) {
    if (["pause", "cancel", "detach"].includes(command.do)) this.#clicks.drop();
    return this.attempt(this.ask(command));
  }

  /**
   * Show the error of a command that has no form of its own, in place of the last one's.
   * @param {Promise<unknown>} promise
   */
  attempt(promise) {
    this.report("");
    return promise.catch((error) => this.report(error.message));
  }

  /** @param {string} error */
  report(error) {
    this.reportUnused("");
    if (error !== this.error) this.#change(() => (this.error = error));
  }

  /** @param {string} text */
  reportUnused(text) {
    if (text !== this.unusedClick) this.#change(() => (this.unusedClick = text));
  }

  /** @param {string} [text] another first input */
  restart(text) {
    return this.switchBy({ do: "restart", text });
  }

  /** @param {Restart | OpenRun | Check} command one that gives the session to show */
  switchBy(command) {
    this.#clicks.drop();
    this.reportUnused("");
    const started = this.ask(command).then((session) => {
      const shown = this.#switchTo(session, null);
      this.host.switched?.(session);
      return shown;
    });
    return this.#clicks.track(started);
  }

  /** @param {string} id */
  toggleExpanded(id) {
    const isOutside = (/** @type {Step} */ step) => !step.scope?.startsWith(`${id}|`);
    this.#entered.delete(id);
    if (this.expanded.delete(id)) this.show(this.step && this.run.enclosing(this.step).find(isOutside));
    else this.expanded.add(id);
    this.#client?.sync();
  }

  /**
   * @param {string} pane
   * @param {object | null} [node]
   */
  open(pane, node = this.node) {
    this.#change(() => Object.assign(this, { pane, node }));
  }

  /**
   * @param {string} ending
   * @param {boolean} withPath
   * @param {boolean} withPrivate output and local variables
   */
  download(ending, withPath, withPrivate) {
    return this.#client?.download(ending, {
      step: withPath ? this.step?.id : null,
      private: withPrivate,
      expanded: [...this.expanded],
    });
  }

  /** The tasks and calls of the shown branch, as CSV. */
  downloadCalls() {
    return this.#client?.download("csv", { step: this.tip?.id });
  }

  /**
   * @param {string} tip the end of the test's branch
   * @param {string} name
   * @param {string} expect
   */
  downloadTest(tip, name, expect) {
    return this.#client?.download("zip", { step: tip, name, expect });
  }
}
