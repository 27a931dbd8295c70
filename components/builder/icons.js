// Line icons on a grid of 16, for each type of node and for the editor's own buttons.

import { svg } from "../dom.js";

/** @type {Record<string, string>} */
const PATHS = {
  agent: "M13.2 6.2A5.5 5.5 0 0 0 3 5.6M2.8 9.8A5.5 5.5 0 0 0 13 10.4M13.5 2.6v3.7H9.8M2.5 13.4V9.7h3.7",
  model: "M8 1.8l1.6 4.6L14.2 8 9.6 9.6 8 14.2 6.4 9.6 1.8 8l4.6-1.6z",
  tools:
    "M13.8 4.6l-2.2 2.1-2.3-2.3 2.1-2.2a3.8 3.8 0 0 0-4.7 4.9L2.2 11.6l2.2 2.2 4.5-4.5a3.8 3.8 0 0 0 4.9-4.7z",
  question: "M8 7.5a2.6 2.6 0 1 0 0-5.2 2.6 2.6 0 0 0 0 5.2zM2.8 14c0-5.6 10.4-5.6 10.4 0",
  set: "M3 5.8h10M3 10.2h10",
  function: "M5.2 4.2L1.6 8l3.6 3.8M10.8 4.2L14.4 8l-3.6 3.8M9 3l-2 10",
  graph: "M6 1.8h4v3.4H6zM1.8 10.8h4v3.4h-4zM10.2 10.8h4v3.4h-4zM8 5.2V8M3.8 10.8V8h8.4v2.8",
  router: "M8 1.8v5M8 6.8L3 11v3M8 6.8l5 4.2v3",
  edge: "M3 13L13 3M7 3h6v6",
  missing: "M4 4l8 8M12 4l-8 8",
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7a3.7 3.7 0 0 1 0 7.4H6",
  redo: "M10.5 3l3 3-3 3M13.5 6h-7a3.7 3.7 0 0 0 0 7.4H10",
  delete: "M2.5 4.2h11M6 4.2V2.2h4v2M4 4.2l.7 9.6h6.6l.7-9.6",
  wide: "M1.8 8h12.4M4.6 5.2L1.8 8l2.8 2.8M11.4 5.2L14.2 8l-2.8 2.8",
};

/**
 * @param {string} name
 * @param {object} [place] its position and size inside another picture
 */
export function icon(name, place = {}) {
  const attributes = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true", "data-icon": name };
  return svg("svg", { ...attributes, width: 15, height: 15, ...place }, svg("path", { d: PATHS[name] }));
}
