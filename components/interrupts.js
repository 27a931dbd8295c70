// The forms that answer interrupt(): approvals, a turn as the model, and any other question.

import { button, fill, fold, h, isObject, json, set } from "./dom.js";
import { textarea } from "./editor.js";

/** Each form has an `element`, and `read`, which gives its answer as text or throws. */
export function interruptForm(app, step) {
  const error = h("p.bad", { role: "alert" });
  const holder = h("div");
  const answered = Boolean(app.run.outcome(step));
  let forms = [];

  async function submit(event) {
    event?.preventDefault();
    try {
      fill(error);
      const given = forms.map((form, index) => [step.interrupts[index].id, form.read()]);
      const answers = Object.fromEntries(given.filter(([, text]) => text.trim())); // the others go on waiting
      if (!Object.keys(answers).length) throw new Error('Type an answer. For empty text, type "".');
      await app.drive({ do: "answer", at: step.id, answers });
    } catch (problem) {
      fill(error, problem.message);
    }
  }

  const send = h("button.primary", "Answer");
  const payloads = step.interrupts.map(async ({ value }) =>
    app.run.items[value].folded ? (await app.unfold(value)).value : app.run.value(value),
  );
  Promise.all(payloads).then((values) => {
    const alone = values.length === 1;
    forms = values.map((value) => {
      if (Array.isArray(value?.action_requests))
        return approvals(value, alone && value.action_requests.length === 1 && submit, send);
      return Array.isArray(value?.model_request) ? modelTurn(value) : question(value);
    });
    fill(
      holder,
      forms.map((form) => form.element),
    );
  });
  const title = answered
    ? "This was answered. A new answer makes a branch."
    : step.interrupts.length > 1
      ? `${step.interrupts.length} questions are waiting`
      : "Waiting for your answer";
  return h(
    "form.box.asking",
    { onsubmit: submit, oninput: () => fill(error) },
    h("h4", title),
    step.answers.map((number) => h("p", "Answered: ", h("code", json(app.run.value(number), 0)))),
    h("fieldset", { disabled: !app.drivable }, holder, h("div.submit", error, send)),
  );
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

function question(payload) {
  const field = textarea("Your answer: text, or JSON", "");
  return {
    element: [h("pre", typeof payload === "string" ? payload : json(payload)), field.element],
    read: () => field.input.value,
  };
}

/** With one request, Approve answers at once. */
function approvals(payload, submitNow, send) {
  set(send, { hidden: Boolean(submitNow) });
  const rows = payload.action_requests.map((request, index) => {
    const allowed = payload.review_configs?.[index]?.allowed_decisions ?? ["approve", "edit", "reject"];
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
      fill(detail, fields[type]?.element);
      if (type === "approve" && submitNow) submitNow();
      else set(send, { hidden: false });
    };
    const buttons = allowed.map((type) =>
      button(type[0].toUpperCase() + type.slice(1), () => choose(type), { "aria-pressed": "false" }),
    );
    const read = () => {
      if (!choice) throw new Error(`Choose what to do with ${request.name}.`);
      const text = fields[choice]?.input.value;
      if (choice === "edit")
        return { type: choice, edited_action: { name: request.name, args: parsed(text, "The arguments") } };
      return text || choice === "respond" ? { type: choice, message: text } : { type: choice };
    };
    return {
      read,
      element: h(
        "div.request",
        h("div.call", h("code", h("b", String(request.name)), " ", json(request.args, 0))),
        h("div.row", buttons),
        detail,
      ),
    };
  });
  return {
    element: [
      payload.problem && h("p.bad", String(payload.problem)),
      rows.map((row) => row.element),
      fold("Payload", () => h("pre", json(payload))),
    ],
    read: () => json({ decisions: rows.map((row) => row.read()) }),
  };
}

function modelTurn({ model_request: prompt, tools, must_call_a_tool: forced }) {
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
  };
  const said = ({ role, content, tool_calls: made = [] }) =>
    `${role}: ${typeof content === "string" ? content : json(content, 0)}${made.map((call) => ` ${call.function.name}(${call.function.arguments})`).join("")}`;
  const pickers = tools
    .filter((tool) => tool.function)
    .map((tool) =>
      button(`Call ${tool.function.name}`, () => add(tool.function), { title: tool.function.description }),
    );
  return {
    element: [
      fold("The exact prompt", () => h("pre", prompt.map(said).join("\n")), true),
      fold("Tool schemas", () => h("pre", json(tools))),
      reply.element,
      h("div.row", pickers),
      list,
    ],
    read() {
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
