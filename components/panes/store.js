// The store: what this run read and wrote there, and what it holds now.

import { dataView } from "../content/data.js";
import { outline } from "../content/stored.js";
import { valueView } from "../content/value.js";
import { badge, button, counted, fill, fold, h, link, view } from "../dom.js";
import { givenTo, titleOf } from "../tree/words.js";
import { reusing, seen } from "../views.js";

/** @import { Controller } from "../controller.js" */
/** @import { StoreContents } from "../protocol.js" */

const MOST_SHOWN = 200;
/** @type {Record<string, string>} */
const DID = { put: "wrote", delete: "deleted", get: "read", search: "searched", list_namespaces: "listed" };

/** @param {Controller} app */
export const storeUses = ({ run }) =>
  seen(() => run.spans.all.filter(({ kind }) => kind === "store").map(({ id }) => id));

/**
 * It is made anew for each run.
 * @param {Controller} app
 */
export function storePane(app) {
  const uses = reusing(
    () => h("section.key"),
    (row, /** @type {number} */ id) => fill(row, use(app, id)),
  );
  const list = view("div", () => {
    const ids = storeUses(app);
    const earlier = ids.length - MOST_SHOWN;
    return [
      app.state.is_on_a_server && h("p.muted", "Unknown: a server keeps no record of that."),
      earlier > 0 && h("p.muted", `Calls has ${counted(earlier, "earlier use")}.`),
      uses(ids.slice(-MOST_SHOWN)),
    ];
  });
  return h(
    "div.pane.store",
    h("h3", "What this run read and wrote"),
    list,
    h("h3", "What it holds now"),
    contents(app),
  );
}

/**
 * @param {Controller} app
 * @param {number} id
 */
function use(app, id) {
  const { run } = app;
  const span = run.spans.get(id);
  if (!span) return [];
  const caller = run.spans.around(span).find(({ kind }) => kind !== "middleware");
  const isAWrite = ["put", "delete"].includes(span.name);
  const stored = isAWrite ? span.input : span.output;
  return [
    h(
      "div.heading",
      badge(DID[span.name] ?? span.name, isAWrite ? "changed" : "plain"),
      h("code.name", givenTo(run, span)),
      span.served && badge("served"),
      link(`in ${caller ? seen(() => titleOf(run, caller)) : "the run"}`, () => app.focus.select(id)),
    ),
    span.error
      ? h("pre.bad", span.error)
      : stored
        ? valueView(app, outline(run, stored))
        : h("p.muted", "Nothing."),
  ];
}

/** @param {Controller} app */
function contents(app) {
  const found = h("div");
  /** @param {number} skip @param {Element[]} earlier */
  const read = (skip, earlier = []) =>
    app.ask({ do: "store", skip }).then(
      (page) => show(page, skip, earlier),
      (error) => fill(found, earlier, h("p.bad", { role: "alert" }, error.message)),
    );
  /** @param {StoreContents} page @param {number} skip @param {Element[]} earlier */
  function show({ kind, items, has_more }, skip, earlier) {
    const rows = items.map(({ namespace, key, value, updated_at }) => {
      const summary = [h("code", [...namespace, key].join(" / ")), " ", h("span.id", updated_at)];
      return fold(summary, () => dataView(value), items.length <= 10);
    });
    const count = `${has_more ? "The first " : ""}${counted(skip + items.length, "item")}`;
    const more = has_more && link("Show more", () => read(skip + items.length, [...earlier, ...rows]));
    fill(
      found,
      h("p.muted", `${count} in this ${kind}, at ${new Date().toLocaleTimeString()}.`),
      earlier,
      rows,
      more,
    );
  }
  const offer = () =>
    app.state.drivable || app.state.is_on_a_server
      ? button("Read the store", () => read(0))
      : h("p.muted", "Unknown: the store can be reached only where Loopscope has loaded the graph.");
  return [view("div", offer), found];
}
