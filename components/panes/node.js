// @ts-nocheck
// The node that was clicked in the diagram: what it does, its breakpoints, its options and its source.

import { breakpointRow } from "./breakpoints.js";
import { button, empty, fill, fold, h, json, sourceCode, view } from "../dom.js";
import { editorAttaching, sourceLink } from "../sources.js";
import { seen } from "../views.js";

export function nodePane(app) {
  return view("div.pane", () => {
    const node = app.drawing?.nodes.find((one) => one.id === app.node?.id);
    return node
      ? describe(app, node)
      : empty("Click a node in the diagram to see what it does, and to set breakpoints.");
  });
}

function describe(app, node) {
  const [summary, details] = [h("p"), h("div")];
  const expand =
    app.live &&
    node.expandable &&
    button(node.expanded ? "Collapse" : "Expand", () => app.toggleExpanded(node.id));
  // The source comes from the server, and may be new with another run, after a reload or as a file changes.
  if (app.live && seen(() => [app.session, app.state.notice, app.state.changed])) {
    app.ask({ do: "node", scope: node.scope, name: node.name }).then(
      (found) => {
        const options = Object.entries(found.options ?? {});
        fill(summary, found.summary);
        fill(
          details,
          options.length > 0 && [
            h("h4", "Options"),
            h(
              "ul",
              options.map(([name, value]) => h("li", h("code", `${name} = ${json(value, 0)}`))),
            ),
          ],
          found.sources.length > 0 && h("h4", "Source"),
          found.sources.map((source, index) =>
            fold(
              [`${source.kind} `, h("code", source.name), " ", sourceLink(app, source)],
              () => sourceCode(source),
              index === 0,
            ),
          ),
        );
      },
      (error) => fill(summary, error.message),
    );
  }
  const row = (kind) => breakpointRow(app, `Break ${kind}`, { kind, target: node.name, path: node.path });
  return [
    h("h3", h("code", [...node.path, node.name].join(" › ")), expand),
    summary,
    app.state.holds && ["before", "after"].map(row),
    details,
    app.drivable && app.state.runs_in?.worker && editorAttaching(app),
  ];
}
