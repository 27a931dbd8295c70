// @ts-nocheck
// One message, as a card.

import { badge, button, fold, h, isObject, json } from "./dom.js";

const LONG_TEXT = 1500;

export const size = (characters) =>
  characters > 1e6 ? `${(characters / 1e6).toFixed(1)} MB` : `${Math.round(characters / 1e3)} kB`;

/** `notes` are badges for its heading; `call` is the tool call that it answers. */
export function messageCard(
  app,
  number,
  { notes = [], call, findings = [], actions = [], role = true } = {},
) {
  const message = app.run.items[number];
  const body = h("div.body", content(message, !message.folded && app.run.markup.get(number)));
  if (message.folded) {
    const unfold = async () =>
      body.replaceChildren(...content(await app.unfold(number), app.run.markup.get(number), true));
    body.append(button(`Show all (${size(message.folded)})`, unfold, { class: "link" }));
  }
  const heading = h(
    "div.heading",
    message.name && message.name !== call?.name && h("span.name", message.name),
    message.answers &&
      h("span.muted", "answers ", call && h("code", call.name), " ", h("span.id", message.answers)),
    message.failed && badge("error", "bad"),
  );
  const card = h(
    `article.message.${message.role}`,
    { "data-role": role && message.role, "data-answers": message.answers },
    h("span.role", message.role),
    h(
      "div.content",
      heading,
      body,
      findings.map((finding) =>
        h("p.finding", badge(finding.code, finding.level === "note" ? "plain" : "bad"), " ", finding.message),
      ),
    ),
    h("div.side", h("span.actions", actions), notes),
  );
  card.classList.toggle("failed", message.failed);
  return card;
}

/** For a message that is not one of the run's. */
export const messageBody = (message, markup) => h("div.body", content(message, markup));

function content(message, markup, long = Boolean(message.folded)) {
  const parts = [
    ...message.blocks.map((one, index) => block(one, markup?.[index], long)),
    ...message.calls.map(toolCall),
  ];
  return parts.length ? parts : [h("span.muted", "(empty)")];
}

function block({ kind, text }, html, long) {
  if (kind === "reasoning") return h("div.reasoning", h("span.label", "reasoning"), text);
  if (kind !== "text") return fold(`${kind} block`, () => h("pre", text));
  const element = h(html ? "div.markdown" : "div.text", !html && text);
  if (html) {
    element.innerHTML = html; // rendered on the server, with raw HTML, images and script links switched off
    for (const link of element.querySelectorAll("a"))
      Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  element.classList.toggle("long", long || text.length > LONG_TEXT);
  return element;
}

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

/** For each result in a list of messages, the call that it answers. */
export function callsAnswered(run, numbers) {
  const calls = new Map();
  return numbers.map((number) => {
    const message = run.items[number];
    for (const call of message.calls) calls.set(call.id, call);
    return calls.get(message.answers);
  });
}
