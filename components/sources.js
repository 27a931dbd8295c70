// A place in the user's code, which opens in their editor, and attaching that editor to the worker.

import { button, fill, h, json } from "./dom.js";

/** @import { Controller } from "./controller.js" */

/**
 * @param {Controller} app
 * @param {{file: string, line: number}} place
 */
export function sourceLink(app, { file, line }) {
  const text = `${file}:${line}`;
  if (!app.live || file.startsWith("<")) return h("span.muted", text);
  /** @param {Event} event */
  function open(event) {
    event.preventDefault(); // it may be in the summary of a fold
    app.attempt(app.ask({ do: "locate", file, line }).then((href) => h("a", { href }).click()));
  }
  return button(text, open, { class: "link location", title: "Open in your editor" });
}

/** @param {Controller} app */
export function editorAttaching(app) {
  const said = h("div", { role: "status" });
  /** @param {number} port */
  const listening = (port) => [
    h("p", `The worker listens on 127.0.0.1:${port} until the code is reloaded. Attach with:`),
    h("pre", json({ name: "Loopscope", type: "debugpy", request: "attach", connect: { port } }, 0)),
  ];
  const admit = () =>
    app.ask({ do: "admit editor" }).then(
      (port) => fill(said, listening(port)),
      (error) => fill(said, h("p.bad", error.message)),
    );
  return [
    h("h4", "Line debugging"),
    h(
      "div.row",
      button("Let an editor attach", admit),
      h("span.muted", "Or call ", h("code", "breakpoint()"), " in the node, and use the terminal."),
    ),
    said,
  ];
}

/**
 * One frame of a traceback or a stack.
 * @param {Controller} app
 * @param {Record<string, any>} frame
 * @param {unknown} [below]
 */
export const frameView = (app, frame, below) =>
  h(
    "div.frame",
    h("span.muted", sourceLink(app, { file: frame.file, line: frame.line }), ` in ${frame.function}`),
    h("code", frame.code),
    below,
  );
