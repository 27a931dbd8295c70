// @ts-nocheck
// The forms that answer interrupt(): approvals, a turn as the model, and any other question.

import { wholeItem } from "./content/whole.js";
import { button, fill, fold, h, isObject, json, set } from "./dom.js";
import { textarea } from "./fork_dialog.js";
import { schemaForm } from "./schema.js";

const NOT_RECORDED = "(This question was not recorded.)";

/** Every question of a step, each with its own answer. What is left blank goes on waiting, or stays as it is. */
export function interruptForm(app, step) {
  const error = h("p.bad", { role: "alert" });
  const send = h("button.primary", "Answer");
  const waiting = step.questions.filter((one) => one.waiting).length;
  const forms = new Map(); // by key. Each has an `element`, and `read`, which gives its answer as text or throws
  const askers = new Set(step.questions.map((one) => one.node));
  let sending = false;

  async function submit(event) {
    event?.preventDefault();
    if (sending) return;
    sending = true;
    try {
      fill(error);
      const given = [...forms].map(([key, form]) => [key, form.read(forms.size > 1)]);
      const answers = Object.fromEntries(given.filter(([, text]) => text.trim()));
      if (!Object.keys(answers).length) throw new Error('Type an answer. For empty text, type "".');
      const verb = waiting ? "Answer anyway" : "Answer again";
      await app.driveWithConsent({ do: "answer", at: step.id, answers }, verb);
    } catch (problem) {
      // The form is gone if the run has moved on.
      if (error.isConnected) fill(error, problem.message);
      else app.attempt(Promise.reject(problem));
    }
    sending = false;
  }

  const valueOf = async (item) => (await wholeItem(app, item)).value;

  async function draw(asked, block) {
    const payload = asked.value === null ? NOT_RECORDED : await valueOf(asked.value);
    const schema = typeof asked.schema === "number" ? await valueOf(asked.schema) : null;
    const answer = asked.answer === null ? null : h("code", json(await valueOf(asked.answer), 0));
    const asker = [...asked.path.slice(step.path.length), asked.node].join(" › ");
    const heading = (askers.size > 1 || asker !== asked.node) && h("p.muted", "From ", h("code", asker));
    const answered = !asked.waiting && h("p.answered", "Answered: ", answer ?? "(not recorded)");
    const open = () => {
      const alone = asked.waiting ? waiting === 1 : step.questions.length === 1;
      const form = formFor(app, payload, schema, alone && submit);
      forms.set(asked.key, form);
      set(send, { hidden: forms.size === 1 && form.submitsItself });
      return fill(block, heading, form.question, answered, form.element);
    };
    if (asked.waiting || !waiting) return open();
    const reopen = () => {
      change.remove();
      open().querySelector("textarea, select, input, button").focus();
    };
    const change = button("Change", reopen, { class: "link" });
    answered.append(" ", change);
    return fill(block, heading, formFor(app, payload, schema).question, answered);
  }

  const blocks = step.questions.map((asked) => {
    const block = h(asked.waiting ? "div.question.waiting" : "div.question");
    draw(asked, block);
    return block;
  });
  const title = !waiting
    ? "This was answered. A new answer makes a branch."
    : waiting > 1
      ? `${waiting} questions are waiting`
      : "Waiting for your answer";
  const several = !waiting && blocks.length > 1;
  return h(
    "form.box.asking",
    {
      tabindex: -1,
      onsubmit: submit,
      oninput: () => fill(error),
      onneedsbutton: () => set(send, { hidden: false }),
    },
    h("h4", title),
    several && h("p.muted", "A node keeps the answers before the one you change, and asks later ones again."),
    h("fieldset", blocks, h("div.submit", error, send)),
  );
}

/** With `submitNow`, a lone Approve needs no second click. */
function formFor(app, payload, schema, submitNow) {
  if (Array.isArray(payload?.action_requests)) {
    const allowed = (index) => payload.review_configs?.[index]?.allowed_decisions;
    const tools = () => app.ask({ do: "tools" });
    const requests = payload.action_requests.map((one, index) => ({
      ...one,
      allowed: allowed(index),
      tools,
    }));
    return approvals(payload, requests, (decisions) => ({ decisions }), submitNow);
  }
  // The review middleware's other mode asks about one call at a time, and lets only its arguments change.
  if (payload?.type === "tool_approval" && isObject(payload.args))
    return approvals(payload, [{ ...payload, allowed: decisionsIn(schema) }], ([one]) => one, submitNow);
  return Array.isArray(payload?.model_request)
    ? modelTurn(payload, submitNow)
    : question(payload, schema, submitNow);
}

function decisionsIn(schema) {
  const one = schema?.properties?.type?.const;
  const allowed = one ? [one] : Object.keys(schema?.discriminator?.mapping ?? {});
  return allowed.length ? allowed : undefined;
}

/** The tool that an edited call goes to. */
function toolChoice({ name, tools }) {
  const select = h("select", h("option", name));
  const others = (names) => names.filter((other) => other !== name).map((other) => h("option", other));
  let listed = false;
  return {
    element: tools && h("label.field", h("span", "Tool"), select),
    read: () => (tools ? select.value : name),
    async list() {
      if (listed || !tools) return;
      listed = true;
      select.append(...others(await tools()));
    },
  };
}

function parsed(text, what) {
  let value;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} are not valid JSON: ${error.message}`, { cause: error });
  }
  if (!isObject(value)) throw new Error(`${what} must be an object, such as {"a": 1}.`);
  return value;
}

const isText = (value) => typeof value === "string";

/** As a design's question node asks. A payload with anything more in it is shown whole. */
function inWords(payload) {
  if (!isObject(payload)) return isText(payload) && { question: payload, choices: [] };
  const { question, choices = [], problem = "", ...more } = payload;
  const fits = Array.isArray(choices) && [question, problem, ...choices].every(isText);
  return fits && !Object.keys(more).length && { question, choices, problem };
}

/** `wrap` makes the answer from the chosen one. */
function choice(choices, submitNow, wrap = (one) => one) {
  let chosen = null;
  const choose = (one) => {
    chosen = one;
    buttons.forEach((each, at) => set(each, { "aria-pressed": String(choices[at] === one) }));
    if (submitNow) submitNow();
  };
  const buttons = choices.map((one) => button(one, () => choose(one), { "aria-pressed": "false" }));
  return {
    element: h("div.row", buttons),
    submitsItself: Boolean(submitNow),
    read(mayBeBlank) {
      if (chosen === null && !mayBeBlank) throw new Error("Choose an answer.");
      return chosen === null ? "" : json(wrap(chosen));
    },
  };
}

function question(payload, schema, submitNow) {
  const words = inWords(payload);
  const asked = [
    h("pre", words ? words.question : json(payload)),
    words.problem && h("p.bad", words.problem),
  ];
  if (isObject(schema)) return { question: asked, ...schemaForm(schema) };
  if (words.choices?.length) return { question: asked, ...choice(words.choices, submitNow) };
  const field = textarea("Your answer: text, or JSON", "");
  return { question: asked, element: field.element, read: () => field.input.value };
}

const callLine = ({ name, args }) => h("div.call", h("code", h("b", String(name)), " ", json(args, 0)));

/** `wrap` makes the answer from a decision on each request. */
function approvals(payload, requests, wrap, submit) {
  const alone = requests.length === 1;
  const submitNow = alone && submit;
  const rows = requests.map((request) => {
    const allowed = request.allowed ?? ["approve", "edit", "reject"];
    const tool = toolChoice(request);
    const fields = {
      edit: textarea("Arguments (JSON)", json(request.args)),
      reject: textarea("Reason, for the model (optional)", ""),
      respond: textarea("The result to give in the tool's place", ""),
    };
    const detail = h("div");
    let choice = null;
    const choose = (type) => {
      choice = type;
      detail.dispatchEvent(new Event("input", { bubbles: true }));
      buttons.forEach((one, at) => set(one, { "aria-pressed": String(allowed[at] === type) }));
      fill(detail, type === "edit" && tool.element, fields[type]?.element);
      if (type === "edit") tool.list().catch(() => {}); // the call's own tool can still be chosen
      fields[type]?.input.focus();
      if (type === "approve" && submitNow) submitNow();
      else detail.dispatchEvent(new Event("needsbutton", { bubbles: true }));
    };
    const buttons = allowed.map((type) =>
      button(type[0].toUpperCase() + type.slice(1), () => choose(type), { "aria-pressed": "false" }),
    );
    const read = () => {
      if (!choice) throw new Error(`Choose what to do with ${request.name}.`);
      const text = fields[choice]?.input.value;
      if (choice === "edit")
        return { type: choice, edited_action: { name: tool.read(), args: parsed(text, "The arguments") } };
      return text || choice === "respond" ? { type: choice, message: text } : { type: choice };
    };
    return {
      read,
      isChosen: () => Boolean(choice),
      element: h("div.request", !alone && callLine(request), h("div.row", buttons), detail),
    };
  });
  return {
    question: alone ? callLine(requests[0]) : h("p", requests.map(({ name }) => name).join(", ")),
    submitsItself: Boolean(submitNow),
    element: [
      payload.problem && h("p.bad", String(payload.problem)),
      rows.map((row) => row.element),
      fold("Payload", () => h("pre", json(payload))),
    ],
    read: (mayBeBlank) =>
      mayBeBlank && !rows.some((row) => row.isChosen()) ? "" : json(wrap(rows.map((row) => row.read()))),
  };
}

/** A model that must fill in one field from a few values, as a router's does, only picks one. */
function onlyPick(tools, submitNow) {
  const { name, parameters } = (tools.length === 1 && tools[0].function) || {};
  const [[key, field] = [], ...others] = Object.entries(parameters?.properties ?? {});
  if (others.length || !field?.enum?.length || !field.enum.every(isText)) return null;
  const call = (one) => ({ content: "", tool_calls: [{ name, args: { [key]: one } }] });
  const form = choice(field.enum, submitNow, call);
  return { ...form, element: [h("pre", String(field.description ?? key)), form.element] };
}

function modelTurn({ model_request: prompt, tools, must_call_a_tool: forced }, submitNow) {
  const reply = textarea("Your reply, as the model", "");
  const list = h("div");
  const calls = new Set();
  const add = ({ name, parameters }) => {
    const blanks = { string: "", number: 0, integer: 0, boolean: false, array: [], object: {} };
    const blank = Object.entries(parameters?.properties ?? {}).map(([key, schema]) => [
      key,
      blanks[schema.type] ?? null,
    ]);
    const call = { name, ...textarea(`Arguments of ${name} (JSON)`, json(Object.fromEntries(blank), 0)) };
    const remove = () => calls.delete(call) && row.remove();
    const row = h("div", call.element, button("Remove", remove, { class: "link" }));
    calls.add(call);
    list.append(row);
    call.input.focus();
  };
  const said = ({ role, content, tool_calls: made = [] }) =>
    `${role}: ${typeof content === "string" ? content : json(content, 0)}${made.map((call) => ` ${call.function.name}(${call.function.arguments})`).join("")}`;
  const pickers = tools
    .filter((tool) => tool.function)
    .map((tool) =>
      button(`Call ${tool.function.name}`, () => add(tool.function), { title: tool.function.description }),
    );
  const question = fold("The exact prompt", () => h("pre", prompt.map(said).join("\n")), true);
  const pick = forced && onlyPick(tools, submitNow);
  if (pick) return { question, ...pick };
  return {
    question,
    element: [fold("Tool schemas", () => h("pre", json(tools))), reply.element, h("div.row", pickers), list],
    read(mayBeBlank) {
      if (mayBeBlank && !reply.input.value && !calls.size) return "";
      if (forced && !calls.size)
        throw new Error("This request needs a tool call. The last tool is the structured answer.");
      const made = [...calls].map((call) => ({
        name: call.name,
        args: parsed(call.input.value, `The arguments of ${call.name}`),
      }));
      return json({ content: reply.input.value, tool_calls: made });
    },
  };
}
