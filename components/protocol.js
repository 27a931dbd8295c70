// Written by `make types` from loopscope/sessions/protocol.py, which explains each record.

/**
 * @typedef {"step" | "into" | "out" | "continue"} Verb
 * @typedef {"before" | "after" | "tool" | "tool_error" | "finding"} Kind
 * @typedef {"step" | "breakpoint" | "interrupt" | "error" | "step_cap" | "cancelled" | "finished"}
 *   StopReason
 * @typedef {number[][]} Ranges
 * @typedef {SetKey | EditMessage | DeleteMessage | Repair} Change
 * @typedef {Control | Retry | Rerun | Answer | Send | Fork | UseSample | Reload} Moving
 * @typedef {Preview | Restart | Pause | Cancel | Detach | OpenRun | AgreeToNewWorker | EndWorker | TakeOver
 *   | SetBreakpoint | DescribeNode | ListTools | Unfold | AddUpCost | Follow | PrepareToFollow |
 *   CompareRequest | ReadStore | ReadStacks | Watch | Locate | AdmitEditor | NameBranch | OpenTrial |
 *   Sample | PlanTest | SaveTest | Check} Still
 * @typedef {Control | Retry | Rerun | Answer | Send | Fork | UseSample | Reload | Preview | Restart | Pause
 *   | Cancel | Detach | OpenRun | AgreeToNewWorker | EndWorker | TakeOver | SetBreakpoint | DescribeNode |
 *   ListTools | Unfold | AddUpCost | Follow | PrepareToFollow | CompareRequest | ReadStore | ReadStacks |
 *   Watch | Locate | AdmitEditor | NameBranch | OpenTrial | Sample | PlanTest | SaveTest | Check}
 *   PageCommand
 * @typedef {{next: string[], warnings: string[]}} Plan
 * @typedef {{name: string, frames: Record<string, any>[]}} Stack
 * @typedef {{kind: string, items: Record<string, any>[], has_more: boolean}} StoreContents
 * @typedef {{total: Total, served: number, is_partial: boolean, models: Total[], agents: Total[], tools:
 *   Total[], turns: Total[], requests: RequestSize[]}} Costs
 * @typedef {{name: string, calls: number[], seconds: number, tokens: Record<string, number | null> | null,
 *   cost: number | null, span: number | null, resent: number | null}} Total
 * @typedef {{span: number, agent: number | null, parts: (["system" | "tools" | "history" | "results" |
 *   "media", string, number])[], cached: number | null}} RequestSize
 * @typedef {{verdict: string, events: Event[], notes: string[]}} Story
 * @typedef {{event: "origin" | "carried" | "lost", span: number | null, kind: "turn" | "node" | "router" |
 *   "graph" | "middleware" | "model" | "tool" | "retriever" | "embedding" | "store" | "http" | null, name:
 *   string | null, node: string | null, step: number | null, place: string, excerpt: string, sentence:
 *   string, graphs: string[], branch: string | null, checkpoint_id: string | null, count: number, spans:
 *   number[], last_step: number | null, leads: string[]}} Event
 * @typedef {{span: number, previous: number | null, summary: string, size: number, parts: PartSize[],
 *   too_long: string, changes: RequestChange[], prefix: SharedPrefix | null}} RequestDifference
 * @typedef {{kind: "system" | "tools" | "history" | "results" | "media", label: string, size: number,
 *   previous: number | null}} PartSize
 * @typedef {{kind: "added" | "removed" | "repeated" | "rewritten" | "moved", part: "messages" | "tools" |
 *   "settings", text: string, by: Author[], before: string, after: string, old_positions: number[],
 *   positions: number[], growth: number}} RequestChange
 * @typedef {{kind: "middleware" | "node" | "input" | "edit", name: string, span: number | null}} Author
 * @typedef {{size: number, messages: number, ends_in: "tools" | "message" | "end", offset: number, text:
 *   string}} SharedPrefix
 * @typedef {{kind: "state", key: string, text: string}} SetKey
 * @typedef {{kind: "message", index: number, content?: string | null, blocks?: string | null, args?:
 *   Record<string, string>, tools?: Record<string, string>}} EditMessage
 * @typedef {{kind: "delete", index: number}} DeleteMessage
 * @typedef {{kind: "repair"}} Repair
 * @typedef {{do: "control", revision: number, at: string | null, verb: Verb, toward?: string | null,
 *   ahead?: boolean, confirmed?: boolean}} Control
 * @typedef {{do: "retry", revision: number, at: string, confirmed?: boolean}} Retry
 * @typedef {{do: "rerun", revision: number, at: string}} Rerun
 * @typedef {{do: "answer", revision: number, at: string, answers: Record<string, string>, confirmed?:
 *   boolean}} Answer
 * @typedef {{do: "send", revision: number, at: string | null, text: string}} Send
 * @typedef {{do: "fork", revision: number, at: string, change: SetKey | EditMessage | DeleteMessage |
 *   Repair}} Fork
 * @typedef {{do: "use reply", revision: number, at: string, sample: string, confirmed?: boolean}} UseSample
 * @typedef {{do: "reload", revision: number, at: string | null}} Reload
 * @typedef {{do: "preview", at: string, change: SetKey | EditMessage | DeleteMessage | Repair | null}}
 *   Preview
 * @typedef {{do: "restart", text?: string | null}} Restart
 * @typedef {{do: "pause"}} Pause
 * @typedef {{do: "cancel"}} Cancel
 * @typedef {{do: "detach"}} Detach
 * @typedef {{do: "open", run: string}} OpenRun
 * @typedef {{do: "agree to new worker"}} AgreeToNewWorker
 * @typedef {{do: "end worker"}} EndWorker
 * @typedef {{do: "take over"}} TakeOver
 * @typedef {{do: "breakpoint", kind: Kind, target?: string, path?: string[], when?: string | null,
 *   enabled?: boolean, remove?: boolean, anyway?: boolean}} SetBreakpoint
 * @typedef {{do: "node", scope: string, name: string}} DescribeNode
 * @typedef {{do: "tools"}} ListTools
 * @typedef {{do: "unfold", items: number[]}} Unfold
 * @typedef {{do: "cost"}} AddUpCost
 * @typedef {{do: "follow", text: string, at: string | null}} Follow
 * @typedef {{do: "prepare to follow"}} PrepareToFollow
 * @typedef {{do: "compare request", span: number}} CompareRequest
 * @typedef {{do: "store", skip?: number}} ReadStore
 * @typedef {{do: "stacks", span: number}} ReadStacks
 * @typedef {{do: "watch", steps: string[], expressions: string[]}} Watch
 * @typedef {{do: "locate", file: string, line: number}} Locate
 * @typedef {{do: "admit editor"}} AdmitEditor
 * @typedef {{do: "name branch", at: string, name: string}} NameBranch
 * @typedef {{do: "trial", at: string, call: number}} OpenTrial
 * @typedef {{do: "sample", at: string, call: number, edits: Record<string, string>}} Sample
 * @typedef {{do: "plan test", at: string, name?: string | null, expect?: string}} PlanTest
 * @typedef {{do: "save test", at: string, name: string, expect?: string, replacing?: string[]}} SaveTest
 * @typedef {{do: "check", at: string | null}} Check
 * @typedef {{number: number, command: Record<string, any>}} Numbered
 * @typedef {{tab: string, commands?: Numbered[], received?: number[], idle?: boolean, items?: number,
 *   markup?: number, entries?: number, spans?: number, drawing?: string | null, shown?: string | null,
 *   expanded?: string[]}} Request
 * @typedef {{step?: string | null, expanded?: string[], private?: boolean, name?: string, expect?: string}}
 *   ExportOptions
 * @typedef {{at: string | null, reason: StopReason, note: string, after: string}} Place
 * @typedef {{kind: Kind, target: string, path: string[], when: string | null, enabled: boolean, compiled:
 *   boolean, label: string}} BreakpointView
 * @typedef {{node: string, seconds: number, prompt: string}} Running
 * @typedef {{node: string, text: string}} Streaming
 * @typedef {{interpreter: string, python: string, langgraph: string, worker: boolean, slow_to_load:
 *   boolean}} RunsIn
 * @typedef {{status: "running" | "same" | "differs" | "stopped" | "failed", against: string, tip: string,
 *   same: number, total: number, end: string | null, at: string | null, headline: string, expected: string,
 *   got: string, notes: string[], keys: string[]}} CheckView
 * @typedef {{name: string, folder: string, paths: string[], source: string, command: string, expect:
 *   string[], existing: string[], warnings: string[]}} SavedTest
 * @typedef {{after: string | null, summary: string, text: string}} WaitingView
 * @typedef {{place: Place, revision: number, drivable: boolean, attached: string, other_run: [string,
 *   string] | null, holds: boolean, stepped: boolean, busy: boolean, cancelling: boolean, waiting_for:
 *   string, paused: string[], running: Running[], tokens: Streaming[], breakpoints: BreakpointView[], chat:
 *   boolean, model: string | null, runs_in: RunsIn | null, notice: string, changed: string[], loading:
 *   [number, number] | null, problem: string | null, elsewhere: boolean, recording: string, is_on_a_server:
 *   boolean, check: CheckView | null, waiting_input: WaitingView | null, clock: number | null}} State
 * @typedef {{key: string, label: string, text: string}} Part
 * @typedef {{parts: Part[], notes: string[]}} Trial
 * @typedef {{seconds: number, id: string | null, message: Record<string, any> | null, markup: (string |
 *   null)[], input_tokens: number | null, output_tokens: number | null, error: string | null, note:
 *   string}} SampleView
 * @typedef {{item?: number, list?: Ranges, message?: number, messages?: Ranges, fields?: number}} Stored
 * @typedef {{id: number, parent?: number | null, kind?: "turn" | "node" | "router" | "graph" | "middleware"
 *   | "model" | "tool" | "retriever" | "embedding" | "store" | "http", name?: string, at?: string, step?:
 *   number | null, status?: "ok" | "error" | "waiting" | "running" | "cut_off", error?: string | null,
 *   note?: string, folded?: boolean, served?: boolean, started?: number | null, seconds?: number | null,
 *   tokens?: Record<string, number | null> | null, cost?: number | null, call_id?: string | null,
 *   position?: number | null, input?: Stored | null, output?: Stored | null, received?: Stored | null,
 *   question?: Stored | null}} SpanEntry
 * @typedef {{key: string, node: string, path: string[], value: number | null, answer: number | null,
 *   schema: number | null, waiting: boolean}} QuestionView
 * @typedef {{part: string, recorded: string, tried: string}} TriedChange
 * @typedef {{node: string, model: string, reply: string | null, changes: TriedChange[]}} Tried
 * @typedef {{id: string, parent: string | null, owner: string | null, namespace: string, path: string[],
 *   number: number, source: string, forks: boolean}} Position
 * @typedef {{scope?: string, agent?: string | null, ran?: string[], next?: string[], sends?: string[],
 *   edges?: [string, string][], values?: Record<string, Stored>, conversation?: string | null, exchanged?:
 *   Ranges | null, tools?: string[], idle?: boolean, wrote?: Record<string, string[]>, in_place?:
 *   Record<string, string>, problem?: string | null, why?: number[], calls?: Record<string, any>[],
 *   findings?: Ranges, remaining?: number | null, status?: StopReason, unknown_next?: string, questions?:
 *   QuestionView[], interrupts?: Record<string, any>[], answers?: number[], failure?: number | null,
 *   locals?: number | null, output?: Ranges, attempts?: Record<string, any>[], unrecorded?: boolean, done?:
 *   string[], branch?: string, tried?: Tried[]}} Details
 * @typedef {{id: string, parent: string | null, owner: string | null, namespace: string, path: string[],
 *   number: number, source: string, forks: boolean, scope?: string, agent?: string | null, ran?: string[],
 *   next?: string[], sends?: string[], edges?: [string, string][], values?: Record<string, Stored>,
 *   conversation?: string | null, exchanged?: Ranges | null, tools?: string[], idle?: boolean, wrote?:
 *   Record<string, string[]>, in_place?: Record<string, string>, problem?: string | null, why?: number[],
 *   calls?: Record<string, any>[], findings?: Ranges, remaining?: number | null, status?: StopReason,
 *   unknown_next?: string, questions?: QuestionView[], interrupts?: Record<string, any>[], answers?:
 *   number[], failure?: number | null, locals?: number | null, output?: Ranges, attempts?: Record<string,
 *   any>[], unrecorded?: boolean, done?: string[], branch?: string, tried?: Tried[]}} Entry
 * @typedef {{key: string, svg: string, problem: string | null, nodes: Record<string, any>[], edges:
 *   Record<string, any>[], notes?: Record<string, any>[]}} Drawing
 * @typedef {{value?: any, error?: string, code?: string}} Result
 * @typedef {{items: Record<string, any>[], markup: ([number, (string | null)[]])[], entries: Entry[],
 *   spans: SpanEntry[], drawing: Drawing | null, results: Record<number, Result>, state: State}} Reply
 * @typedef {{"control": Place | Plan, "retry": Place | Plan, "rerun": Place, "answer": Place | Plan,
 *   "send": Place, "fork": Place, "use reply": Place | Plan, "reload": null, "preview": Plan, "restart":
 *   string, "pause": null, "cancel": boolean, "detach": null, "open": string, "agree to new worker": null,
 *   "end worker": null, "take over": boolean, "breakpoint": null, "node": Record<string, any>, "tools":
 *   string[], "unfold": Record<string, any>[], "cost": Costs, "follow": Story, "prepare to follow": null,
 *   "compare request": RequestDifference | null, "store": StoreContents, "stacks": Stack[], "watch":
 *   Result[][], "locate": string, "admit editor": number, "name branch": null, "trial": Trial, "sample":
 *   SampleView, "plan test": SavedTest, "save test": null, "check": string}} Results
 */

/**
 * The state before the server has said anything, and that of a shared run.
 * @type {State}
 */
// prettier-ignore
export const NO_STATE = {
  "place": {
    "at": null,
    "reason": "step",
    "note": "",
    "after": ""
  },
  "revision": 0,
  "drivable": false,
  "attached": "",
  "other_run": null,
  "holds": false,
  "stepped": false,
  "busy": false,
  "cancelling": false,
  "waiting_for": "",
  "paused": [],
  "running": [],
  "tokens": [],
  "breakpoints": [],
  "chat": false,
  "model": null,
  "runs_in": null,
  "notice": "",
  "changed": [],
  "loading": null,
  "problem": null,
  "elsewhere": false,
  "recording": "",
  "is_on_a_server": false,
  "check": null,
  "waiting_input": null,
  "clock": null
};
