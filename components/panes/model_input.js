// @ts-nocheck
// What the model saw: each call's exact input, set against the stored messages, and its raw reply.

import { callsAnswered, messageCard } from "../content/message.js";
import { outline, Piece } from "../content/stored.js";
import { valueView } from "../content/value.js";
import { wholeItem } from "../content/whole.js";
import { badge, button, counted, empty, fold, h, view } from "../dom.js";
import { unpack } from "../run.js";
import { trialOf } from "../trial.js";
import { tryIt } from "../trying.js";
import { seen } from "../views.js";
import { requestDifference } from "./request_difference.js";

const MOST_SHOWN = 60;
const NO_CALL = {
  none: "No model has been called up to this step.",
  unrecorded:
    "Model calls were not recorded for these steps. They are recorded only while Loopscope drives or watches a run.",
  unseen:
    "No model call was recorded up to this step. One that does not go through a LangChain model class is not seen.",
};
const LATER_GAP = {
  unrecorded: "Model calls were not recorded for some later steps, so this may not be the latest.",
  unseen:
    "A later reply came from no recorded call. A node wrote it, or got it without a LangChain model class.",
};

export function modelInputPane(app) {
  return view("div.pane", () => {
    const found = app.step && latestCalls(app.run, app.step);
    if (!found?.calls) return empty(NO_CALL[found?.gap ?? "none"]);
    return [
      found.gap && h("p.warn", LATER_GAP[found.gap]),
      found.calls.map((call, position) => modelCall(app, call, position, found)),
    ];
  });
}

export function tryButton(app, call, trial) {
  const open = async () => {
    const { run } = app;
    const message = call.reply === null ? null : await wholeItem(app, call.reply);
    const { seconds, input_tokens, output_tokens, error } = call;
    const markup = run.markup.get(call.reply);
    return tryIt(app, trial, {
      ...call,
      recorded: { message, markup, seconds, input_tokens, output_tokens, error },
    });
  };
  const title = "Edit this request, and sample the model's replies";
  return [
    view(h("span.muted.apart", { "data-sampling": true }), () => {
      return seen(() => (trial.underway ? `sampling, ${trial.underway + trial.waiting} to come` : ""));
    }),
    button("Try it", () => app.attempt(open()), { title }),
  ];
}

/**
 * The newest calls on the way to a step, in subgraphs too, with the steps before and after them.
 * `gap` says why there may be newer ones, of which there is no record.
 */
function latestCalls(run, step) {
  let gap;
  for (const { calls, before, after } of workUpTo(run, step)) {
    if (calls?.length) return { calls, before, after, gap };
    if (before.unrecorded) gap = "unrecorded";
    else if (after && addsAReply(run, before, after) && !run.children(before).length) gap ??= "unseen";
  }
  return { gap };
}

/** Each piece of work, newest first. A step in a subgraph comes after the work that led to that subgraph. */
function* workUpTo(run, step) {
  const [own, ...around] = run.enclosing(step);
  yield* workOf(run, own, own.status !== "step");
  for (const outer of around) yield* workOf(run, outer, false);
}

/** With `entering`, also the subgraphs that began at the last step, and failed or are waiting. */
function* workOf(run, last, entering) {
  function* inside(step) {
    const heads = run.children(step).map((steps) => steps.at(-1));
    for (const head of heads.sort((a, b) => b.version - a.version)) yield* workOf(run, head, true);
  }
  if (!run.ledTo(last)) {
    yield { calls: last.attempts, before: last };
    if (entering) yield* inside(last);
  }
  for (let after = last, before; (before = run.parent(after)); after = before) {
    if (after.source !== "loop") continue;
    yield { calls: after.calls, before, after };
    yield* inside(before);
  }
}

function addsAReply(run, before, after) {
  const newest = (step) => step.values?.[step.conversation]?.messages?.at(-1)?.[1];
  const end = newest(after);
  return end !== undefined && end !== newest(before) && run.items[end - 1].role === "ai";
}

function modelCall(app, call, position, { before, after }) {
  const { run, step } = app;
  const sent = unpack(call.input);
  const rows = againstState(run, sent, run.messages(before));
  const count = (kind) => rows.filter((row) => row.kind === kind).length;
  const differences = ["injected", "rewritten", "not sent"]
    .filter(count)
    .map((kind) => `${count(kind)} ${kind}`);
  const answered = callsAnswered(run, sent);
  const faults = run
    .findings(step)
    .filter((finding) => finding.where === "model_input" && finding.checkpoint_id === (after ?? before).id);
  const card = ({ number, kind, index }) => {
    const findings = faults.filter((finding) => finding.message_index === index);
    const element = messageCard(app, number, {
      call: answered[index],
      findings,
      notes: [kind && badge(kind, kind === "not sent" ? "removed" : "changed")],
    });
    if (kind) element.dataset.change = kind === "not sent" ? "removed" : "changed";
    return element;
  };
  const hidden = rows.slice(0, -MOST_SHOWN);
  const tools = call.tools === null ? [] : run.value(call.tools);
  const counts =
    call.input_tokens === null
      ? "tokens unknown"
      : `${call.input_tokens} tokens in, ${call.output_tokens ?? "unknown"} out`;
  const tokens = call.served ? "served, at no cost" : call.refused ? "not made" : counts;
  return h(
    "section.model-call",
    h(
      "h3",
      h("code", [...before.path, call.node].join(" > ")),
      ` called ${call.model}${after ? ` in step ${after.number}` : ""}`,
      h("span.muted", `${(call.seconds * 1000).toFixed(0)} ms, ${tokens}`),
      app.live && tryButton(app, call, trialOf(app, before.id, position)),
    ),
    requestDifference(app, () => run.spans.modelCall(before.id, position)?.id),
    h(
      "h4",
      `Sent ${counted(sent.length, "message")}`,
      h("span.muted", differences.join(", ") || "the same as the stored state"),
    ),
    hidden.length > 0 && fold(counted(hidden.length, "earlier message"), () => hidden.map(card)),
    rows.slice(-MOST_SHOWN).map(card),
    Array.isArray(tools) && tools.length === 0 ? h("h4", "No tools offered") : toolSchemas(app, call.tools),
    call.refused && h("h4", "Not made, because the old run did not send this request"),
    call.error
      ? !call.refused && [h("h4", "It failed"), h("pre.bad", call.error)]
      : call.reply !== null && reply(app, call, before, after),
  );
}

/** The sent messages in order, with each stored one that was left out at the place where it is missing. */
function againstState(run, sent, stored) {
  const rows = [];
  let passed = 0;
  const leaveOut = (end) => {
    for (; passed < end; passed++) rows.push({ number: stored[passed], kind: "not sent" });
  };
  const find = (matches) => stored.findIndex((number, at) => at >= passed && matches(run.items[number]));
  sent.forEach((number, index) => {
    const { says, id } = run.items[number];
    const byId = id ? find((other) => other.id === id) : -1;
    const at = byId >= 0 ? byId : find((other) => other.says === says);
    leaveOut(at);
    if (at >= 0) passed++;
    rows.push({
      number,
      index,
      kind: at < 0 ? "injected" : run.items[stored[at]].says === says ? "" : "rewritten",
    });
  });
  leaveOut(stored.length);
  return rows;
}

function toolSchemas(app, number) {
  const tools = app.run.value(number);
  const names = Array.isArray(tools)
    ? tools.map((tool) => tool.function?.name ?? tool.name ?? tool.type).join(", ")
    : "";
  return fold(`Tool schemas: ${names || "large"}`, () => valueView(app, new Piece(number)));
}

function reply(app, call, before, after) {
  const { run } = app;
  const raw = run.items[call.reply];
  const stored = run.messages(after);
  const kept =
    stored.find((number) => raw.id && run.items[number].id === raw.id) ??
    stored.findLast((number) => run.items[number].says === raw.says);
  const replaced = kept !== undefined && run.items[kept].says !== raw.says;
  const fate = !after
    ? ""
    : kept === undefined
      ? "not stored as a message"
      : replaced
        ? "replaced before it was stored"
        : "stored as it is";
  const structured = after?.wrote.structured_response && after.values.structured_response;
  const spoken = run
    .messages(before)
    .findLast((number) => run.items[number].role === "ai" && !run.items[number].calls.length);
  return [
    h("h4", "Raw reply", h("span.muted", fate)),
    run.tried(before).some((tried) => tried.reply === raw.id) &&
      h("p.warn", "The request above was not sent. This reply came from Try it."),
    messageCard(app, call.reply),
    replaced && [
      h("h4", "Stored in its place"),
      messageCard(app, kept, { notes: [badge("replaced", "changed")] }),
    ],
    structured &&
      run.items[structured.item]?.value !== null && [
        h("h4", "Structured response"),
        valueView(app, outline(run, structured)),
        spoken !== undefined &&
          spoken === run.messages(before).at(-1) && [
            h("h4", "The text answer that it was made from"),
            messageCard(app, spoken),
          ],
      ],
  ];
}
