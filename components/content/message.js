// One message, as a card.

import { bytes } from "../amounts.js";
import { badge, fill, fold, h, isObject, json, link, set, view } from "../dom.js";
import { dataView, holds, textView } from "./data.js";
import { entriesOf } from "./stored.js";
import { needWhole, showWhole } from "./whole.js";

/** @import { Controller } from "../controller.js" */
/** @import { Finding } from "../panes/findings.js" */
/** @import { Run } from "../run.js" */
/** @typedef {{id: string, name: string | null, args: any, invalid: boolean}} ToolCall */
/** @typedef {{kind: string, text: string}} Block */
/** @typedef {{blocks: Block[], calls: ToolCall[], folded?: number}} Message */
/**
 * @typedef {object} CardOptions
 * @property {unknown[]} [notes] badges for its side
 * @property {unknown[]} [actions]
 * @property {{name: string | null}} [call] the tool call that it answers
 * @property {Finding[]} [findings]
 * @property {unknown} [below] anything to put under its text
 */

const LONG_TEXT = 1500;
// The card shows these in its own way, or else the call that made the message does.
const USUAL_FIELDS = (
  "content type role id name status tool_call_id tool_calls invalid_tool_calls tool_call_chunks " +
  "reasoning_content response_metadata usage_metadata"
).split(" ");

/**
 * @param {Controller} app
 * @param {number} number
 * @param {CardOptions} [options]
 */
export const messageCard = (app, number, options) => drawCard(h("article"), app, number, options);

/**
 * @param {HTMLElement} card
 * @param {Controller} app
 * @param {number} number
 * @param {CardOptions} [options]
 * @returns {HTMLElement}
 */
export function drawCard(card, app, number, { notes = [], call, findings = [], actions = [], below } = {}) {
  const message = app.run.items[number];
  const heading = h(
    "div.heading",
    message.name && message.name !== call?.name && h("span.name", message.name),
    message.answers &&
      h("span.muted", "answers ", call && h("code", call.name), " ", h("span.id", message.answers)),
    message.failed && badge("error", "bad"),
    message.answers && view("span", () => madeBy(app, number)),
  );
  const faults = findings.map((finding) =>
    h("p.finding", badge(finding.code, finding.level === "note" ? "plain" : "bad"), " ", finding.message),
  );
  set(card, {
    class: `message ${message.role}${message.failed ? " failed" : ""}`,
    "data-answers": message.answers,
  });
  return fill(
    card,
    h("span.role", message.role),
    h("div.content", heading, body(app, number), faults, below),
    h("div.side", h("span.actions", actions), notes),
  );
}

/**
 * @param {Controller} app
 * @param {number} number of a tool's result
 */
function madeBy(app, number) {
  const agent = app.run.spans.agentBehind(app.run, number);
  const title = "Show the sub-agent that made this result";
  return agent && link(`from ${agent.name}`, () => app.focus.select(agent.parent ?? agent.id), { title });
}

/**
 * @param {Controller} app
 * @param {number} number
 */
function body(app, number) {
  const element = h("div.body");
  return view(element, () => {
    const { run } = app;
    const hasPictures = run.items[number].blocks.some((/** @type {Block} */ one) => one.kind === "picture");
    // A picture is worth its size, unlike a long text, of which the start often tells enough.
    if (hasPictures) needWhole(app, [number]);
    const message = hasPictures ? run.item(number) : run.shown(number);
    const sought = app.focus.soughtIn([number]);
    set(element, { "data-sought": Boolean(sought) });
    return [
      content(message, !message.folded && run.markup.get(number), sought),
      moreFields(message, sought),
      message.folded && link(`Show all (${bytes(message.folded)})`, () => showWhole(app, [number])),
    ];
  });
}

/**
 * What a message holds besides what it says, such as a tool's artifact.
 * @param {{raw?: unknown}} message
 * @returns {Record<string, unknown>}
 */
export function extrasOf({ raw }) {
  const { additional_kwargs: more, ...own } = /** @type {Record<string, any>} */ (isObject(raw) ? raw : {});
  const fields = [...Object.entries(own), ...entriesOf(more)];
  return Object.fromEntries(fields.filter(([key, value]) => !USUAL_FIELDS.includes(key) && value !== null));
}

/**
 * @param {{raw?: unknown}} message
 * @param {string} sought
 */
function moreFields(message, sought) {
  const extras = extrasOf(message);
  const names = Object.keys(extras).join(", ");
  return names && fold(h("span.id", names), () => dataView(extras, sought), holds(extras, sought));
}

/**
 * For a message that is not one of the run's.
 * @param {any} message
 * @param {(string | null)[]} [markup]
 */
export const messageBody = (message, markup) => h("div.body", content(message, markup, ""));

/**
 * @param {Message} message
 * @param {(string | null)[] | false | undefined} markup
 * @param {string} sought
 */
function content(message, markup, sought) {
  const parts = [
    ...message.blocks.map((one, index) => block(one, markup ? markup[index] : null, sought, message.folded)),
    ...message.calls.map(toolCall),
  ];
  return parts.length ? parts : [h("span.muted", "(empty)")];
}

/**
 * @param {Block} block
 * @param {string | null} html
 * @param {string} sought
 * @param {number} [folded]
 */
function block({ kind, text }, html, sought, folded) {
  if (kind === "reasoning") return h("div.reasoning", h("span.label", "reasoning"), text);
  if (kind === "picture") return picture(text);
  if (kind !== "text") return fold(`${kind} block`, () => h("pre", text), holds(text, sought));
  const asData = textView(text, sought);
  if (asData) return h("div.long", asData);
  const element = h(html ? "div.markdown" : "div.text", !html && text);
  if (html) {
    element.innerHTML = html; // rendered on the server, with raw HTML, images and script links switched off
    for (const anchor of element.querySelectorAll("a"))
      Object.assign(anchor, { target: "_blank", rel: "noopener noreferrer", title: anchor.href });
    if (sought && !holds(element.textContent, sought)) return h("div.text.long", text); // it is in the markup
  }
  element.classList.toggle("long", Boolean(folded) || text.length > LONG_TEXT);
  return element;
}

/** @param {string} address the server makes it, and a block of the user's may only claim its kind */
function picture(address) {
  if (!address) return h("span.muted", "Loading the image…");
  if (!/^data:image\/(png|jpeg|gif|webp|avif);base64,/.test(address)) return h("pre", address);
  const image = h("img", { src: address, alt: "An image in the message", title: "Click to see it larger" });
  const enlarge = () => image.classList.toggle("large");
  const element = h("button.picture", { type: "button", onclick: enlarge }, image);
  image.addEventListener("error", () => element.replaceWith(h("span.warn", "This image is damaged.")));
  return element;
}

/** @param {ToolCall} call */
function toolCall({ name, args, id, invalid }) {
  const listed =
    isObject(args) &&
    Object.entries(args).map(([key, value], index) => [
      index > 0 && ", ",
      h("span.key", `${key}=`),
      json(value, 0),
    ]);
  return h(
    "div.call",
    { "data-call": id },
    h("code", h("b", name ?? "?"), "(", listed || String(args), ")"),
    " ",
    h("span.id", id),
    invalid && badge("unparsable", "bad"),
  );
}

/**
 * For each result in a list of messages, the call that it answers.
 * @param {Run} run
 * @param {number[]} numbers
 * @returns {({name: string | null} | undefined)[]}
 */
export function callsAnswered(run, numbers) {
  const [calls, { items }] = [new Map(), run];
  return numbers.map((number) => {
    for (const { id, name } of items[number].calls) calls.set(id, { name });
    return calls.get(items[number].answers);
  });
}

/**
 * All that a message says, to compare or to search.
 * @param {Message} message
 */
export const textOfMessage = ({ blocks, calls }) =>
  [
    ...blocks.filter(({ kind }) => kind !== "picture").map(({ text }) => text),
    ...calls.map(({ name, args }) => `${name}(${json(args, 0)})`),
  ].join("\n");
