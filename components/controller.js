// Which step is shown, and what each control does. Moving over recorded steps never asks the server.

import { Connection } from "./connection.js";
import { hostNode, Run } from "./run.js";

export class Controller {
  run = new Run();
  state = {};
  drawing = null;
  expanded = new Set();
  error = "";
  pane = "Messages";
  node = null;
  #connection = null;
  #pinned = null; // the step that the user moved to; otherwise the page follows the run
  #tip = null;
  #restarting = null;
  #offline = "";

  /** `host` has `redraw`, and on the live page also `base`, `switched` and `gone`. */
  constructor(host) {
    this.host = host;
  }

  /** `first` is the server's first reply, if it came along with the session's id. */
  connect(session, remembered, first) {
    if (session === this.#connection?.session) return;
    this.#connection?.close();
    this.#restarting = null; // a closed connection never answers
    const previous = this.run;
    this.#connection = new Connection(this.host.base, session, {
      wants: () => ({
        ...(this.run === previous ? {} : this.run.has),
        shown: this.run === previous ? remembered : this.#pinned,
        drawing: this.drawing?.key,
        expanded: [...this.expanded],
      }),
      absorb: (reply) => {
        // The old run stays on screen until the new one is here, so that a toggle does not flicker.
        if (this.run === previous) this.#reset(remembered);
        this.#absorb(reply);
      },
      trouble: (text) => this.#change(() => (this.#offline = text)),
      gone: this.host.gone,
    });
    if (first) this.#connection.page.absorb(JSON.parse(first));
    this.#connection.sync();
  }

  disconnect() {
    this.#connection?.close();
    this.#connection = null;
  }

  load(shared) {
    this.run.absorb(shared);
    this.run.whole = new Map(Object.entries(shared.whole).map(([number, item]) => [Number(number), item]));
    this.state = { at: shared.at, model: shared.model };
    this.drawing = shared.drawing;
    this.host.redraw();
  }

  #reset(pinned) {
    Object.assign(this, { run: new Run(this.session), error: "" });
    this.#pinned = pinned ?? null;
    this.#tip = null;
  }

  #absorb(reply) {
    const changed =
      reply.entries.length ||
      reply.markup.length ||
      reply.drawing ||
      this.#offline ||
      Object.keys(reply.results).length;
    const before = JSON.stringify(this.state);
    this.run.absorb(reply);
    this.state = reply.state;
    this.drawing = reply.drawing ?? this.drawing;
    this.#offline = "";
    if (this.#pinned === this.state.at || !this.run.steps.has(this.#pinned)) this.#pinned = null;
    if (changed || before !== JSON.stringify(this.state)) this.#change();
  }

  #change(action) {
    action?.();
    const around = this.step ? this.run.enclosing(this.step) : [];
    const closed = around.map(hostNode).filter((id) => id && !this.expanded.has(id));
    closed.forEach((id) => this.expanded.add(id));
    if (closed.length || (this.step && !this.step.values)) this.#connection?.sync();
    this.host.redraw();
  }

  get live() {
    return Boolean(this.#connection);
  }
  get session() {
    return this.#connection?.session;
  }
  get drivable() {
    return this.live && Boolean(this.state.drivable) && !this.state.elsewhere;
  }
  get working() {
    return Boolean(this.state.busy || this.#connection?.pending);
  }
  get following() {
    return !this.#pinned;
  }
  get problem() {
    return this.#offline || this.state.problem;
  }

  get step() {
    const { steps } = this.run;
    const at = steps.get(this.#pinned ?? this.state.at);
    if (at && (this.#pinned || !this.state.busy)) return at;
    // While it runs, show the newest step at the level where the command began.
    const start = at ?? [...steps.values()].findLast((step) => !step.owner);
    return start && this.run.tip(this.run.enclosing(start).find((step) => !this.#wentOn(step)) ?? start);
  }

  #wentOn(step) {
    const owner = this.run.owner(step);
    return Boolean(owner && this.run.outcome(owner));
  }

  /** The steps of the shown branch, at the shown level, oldest first. */
  get branch() {
    const { run, step } = this;
    if (!step) return [];
    const kept = this.#tip && run.ancestors(this.#tip).includes(step);
    this.#tip = run.tip(kept ? this.#tip : step);
    return run.ancestors(this.#tip).reverse();
  }

  /** The recorded step after the shown one, if there is one. */
  get later() {
    const { step } = this;
    if (!step) return undefined;
    return this.branch[step.depth + 1] ?? this.#afterOwner(step);
  }

  get earlier() {
    return this.step && (this.run.parent(this.step) ?? this.run.owner(this.step));
  }

  #afterOwner(step) {
    const owner = this.run.owner(step);
    return owner && this.run.outcome(owner);
  }

  /** Whether going on from the shown step would run anything. */
  get canRun() {
    const { step } = this;
    const ended = step?.status === "interrupt" || (step?.status === "finished" && !step.owner);
    return this.drivable && Boolean(step) && (this.working || !ended);
  }

  show(step, tip) {
    if (!step) return;
    this.#change(() => {
      this.#pinned = step.id === this.state.at && !this.working ? null : step.id;
      this.#tip = tip ?? this.#tip;
      this.error = "";
    });
  }

  back = () => this.show(this.earlier);

  /** Step, Into, Out and Continue: over what is recorded they only move, and past it they run. */
  advance(command) {
    const { run, step } = this;
    if (this.#restarting) return this.#restarting.then(() => this.#attempt(this.drive({ do: command })));
    const arriving = this.live && run.session !== this.session;
    if (arriving) this.#pinned = null;
    if (arriving || (this.following && this.working)) return this.#attempt(this.drive({ do: command }));
    if (!step) return undefined;
    const recorded = {
      step: () => this.later,
      into: () => run.children(step)[0]?.[0] ?? this.later,
      out: () => this.#afterOwner(step),
      continue: () =>
        run.tip(
          run.enclosing(this.branch.at(-1)).findLast((at) => run.outcome(at) || at === this.branch.at(-1)),
        ),
    }[command]();
    if (recorded && recorded !== step) this.show(recorded);
    if (recorded && command !== "continue") return undefined;
    return this.canRun ? this.#attempt(this.drive({ do: command })) : undefined;
  }

  /** Send a command that moves the run, from the shown step, and follow where it goes. */
  async drive(command) {
    const from = this.#pinned;
    const sent = this.#connection.send({ at: from, ...command });
    if (from) this.state.at = from;
    this.#pinned = null;
    this.error = "";
    try {
      return await sent;
    } catch (error) {
      this.#pinned = from;
      throw error;
    }
  }

  ask = (command) => this.#connection.send(command);
  tell = (command) => this.#attempt(this.ask(command));

  #attempt(promise) {
    return promise.catch((error) => this.#change(() => (this.error = error.message)));
  }

  restart(text) {
    const started = this.ask({ do: "restart", text }).then((session) => {
      this.connect(session);
      this.#pinned = null;
      this.host.switched(session);
    });
    this.#restarting = started.catch(() => {}).finally(() => (this.#restarting = null));
    return text === undefined ? this.#attempt(started) : started;
  }

  async unfold(number) {
    if (!this.run.whole.has(number))
      this.run.whole.set(number, await this.ask({ do: "unfold", item: number }));
    return this.run.item(number);
  }

  toggleExpanded(id) {
    if (this.expanded.delete(id))
      this.show(this.step && this.run.enclosing(this.step).find((at) => !at.scope?.startsWith(`${id}|`)));
    else this.expanded.add(id);
    this.#connection?.sync();
  }

  open(pane, node = this.node) {
    this.#change(() => Object.assign(this, { pane, node }));
  }

  save(ending, withPath) {
    const options = { step: withPath ? this.step?.id : null, expanded: [...this.expanded] };
    return this.#attempt(
      this.#connection.download(ending, options).then((blob) => {
        const link = document.createElement("a");
        link.download = `${["html", "json"].includes(ending) ? "run" : "graph"}.${ending}`;
        link.href = URL.createObjectURL(blob);
        link.click();
        setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
      }),
    );
  }
}
