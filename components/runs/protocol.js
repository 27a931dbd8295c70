// Written by `make types` from loopscope/web/runs/protocol.py, which explains each record.

/**
 * @typedef {{place: string, search: string, faulty: boolean, status: "ok" | "error" | "waiting" | "running"
 *   | "cut_off" | null, graph: string, order: "active" | "tokens" | "cost" | "seconds" | "size", ascending:
 *   boolean}} Wanted
 * @typedef {{place: string, id: string}} RunAt
 * @typedef {{id: string, name: string}} NamedTest
 * @typedef {{do: "list", wanted: Wanted, page: number}} ListRuns
 * @typedef {{do: "all", wanted: Wanted}} ListAll
 * @typedef {{do: "rename", id: string, name: string}} Rename
 * @typedef {{do: "delete", ids: string[]}} Delete
 * @typedef {{do: "plan test", id: string, taken: string[]}} PlanTest
 * @typedef {{do: "save test", test: NamedTest}} SaveTest
 * @typedef {{do: "download tests", tests: NamedTest[]}} DownloadTests
 * @typedef {{do: "open", run: RunAt, at_failure: boolean, find: string}} OpenRun
 * @typedef {{do: "compare", a: RunAt, b: RunAt}} CompareRuns
 * @typedef {{do: "opener", opener: "database" | "server" | "recording" | "messages"}} ShowOpener
 * @typedef {{do: "close", place: string}} ClosePlace
 * @typedef {{id: string, name: string, label: string, is_a_server: boolean}} PlaceName
 * @typedef {{workspace: string, places: PlaceName[], open_run: [string, string] | null}} ListData
 * @typedef {{page: RunPage, stored_in: string, bytes_used: number}} Listing
 * @typedef {{place: string, id: string, title: string}} Chosen
 * @typedef {{rows: RunRow[], number: number, skipped: number, has_more: boolean, total: number | null,
 *   graphs: string[], limits: string[], unread: string[]}} RunPage
 * @typedef {{place: string, id: string, thread: string, name: string, is_named: boolean, graph: string,
 *   input: string, answer: string | null, turns: number | null, status: "ok" | "error" | "waiting" |
 *   "running" | "cut_off" | null, state: string, failure: Fault | null, findings: Fault | null, tokens:
 *   number | null, cost: number | null, seconds: number | null, size: number | null, active: number | null,
 *   excerpt: Excerpt | null, found_in: "input" | "answer" | "failure" | "other" | null, note: string}}
 *   RunRow
 * @typedef {{title: string, detail: string}} Fault
 * @typedef {{before: string, match: string, after: string}} Excerpt
 * @typedef {{name: string, folder: string, paths: string[], source: string, command: string, expect:
 *   string[], existing: string[], warnings: string[]}} SavedTest
 * @typedef {ListRuns | ListAll | Rename | Delete | PlanTest | SaveTest | DownloadTests} Request
 * @typedef {OpenRun | CompareRuns | ShowOpener | ClosePlace} Action
 * @typedef {"database" | "server" | "recording" | "messages"} Opener
 * @typedef {"active" | "tokens" | "cost" | "seconds" | "size"} Order
 * @typedef {{"list": Listing, "all": Chosen[], "rename": null, "delete": Record<string, string>,
 *   "plan test": SavedTest, "save test": null}} Results
 */

export {};
