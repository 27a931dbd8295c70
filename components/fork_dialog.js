// @ts-nocheck
// The dialog for a fork. It says what will run next before anything is stored, and keeps what was typed.

import { wholeItem } from "./content/whole.js";
import { button, fill, h, json, nodeList, set } from "./dom.js";
import { wholeValue } from "./content/stored.js";

const PLAN_DELAY_MS = 250;

export function textarea(label, value) {
  const rows = Math.min(Math.max(value.split("\n").length, 2), 14);
  const input = h("textarea", { value, rows, spellcheck: "false" });
  return {
    input,
    element: h("label.field", h("span", label), input),
    changed: () => input.value !== value.replaceAll(/\r\n?/g, "\n"),
  };
}

/** At a last step that has neither failed nor asked, there is no outcome to keep apart from the edit. */
function whatItMakes({ run, step }, isARerun) {
  if (!isARerun && !run.followers(step).length && !["error", "interrupt"].includes(step.status))
    return `The run goes on from the edit. Step ${step.number} stays on the timeline as it is.`;
  const inside = step.owner && !isARerun ? ` inside ${step.path.at(-1)},` : "";
  return `This makes a new branch${inside} from step ${step.number}. The old branch stays whole.`;
}

/** `change` gives the edit, or null for a rerun. */
function forkDialog(app, title, fields, change, { verb = "Fork", ready = false, extra } = {}) {
  const at = app.step.id;
  const preview = h(
    "div.preview",
    { role: "status" },
    !ready && h("span.muted", "Change something to see what would run next."),
  );
  const submit = h("button.primary", { disabled: true }, verb);
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() });
  let [timer, asked] = [0, 0];

  const refuse = (error) => fill(preview, h("p.bad", { role: "alert" }, error.message));
  async function plan() {
    const mine = ++asked;
    try {
      const { next, warnings } = await app.ask({ do: "preview", at, change: change() });
      if (mine !== asked) return;
      const outcome = next.length
        ? ["Runs next: ", h("b", nodeList(next))]
        : "Nothing runs next: the new branch ends here.";
      fill(
        preview,
        h("p", outcome),
        warnings.map((warning) => h("p.warn", `Warning: ${warning}`)),
      );
      set(submit, { disabled: false });
    } catch (error) {
      if (mine === asked) refuse(error);
    }
  }
  const oninput = () => {
    asked++;
    set(submit, { disabled: true });
    clearTimeout(timer);
    timer = setTimeout(plan, PLAN_DELAY_MS);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    set(submit, { disabled: true });
    if (!change()) {
      dialog.close();
      app.attempt(app.drive({ do: "rerun", at }));
      return;
    }
    app.drive({ do: "fork", at, change: change() }).then(
      () => dialog.close(),
      (error) => (refuse(error), set(submit, { disabled: false })),
    );
  };
  const note = h("p.muted", whatItMakes(app, verb === "Rerun"));
  const buttons = h(
    "div.row",
    submit,
    button("Close", () => dialog.close()),
    extra?.(dialog),
  );
  fill(
    dialog,
    h(
      "form",
      { oninput, onsubmit },
      h("h3", title),
      note,
      fields.map((field) => field.element),
      preview,
      buttons,
    ),
  );
  app.host.element.append(dialog);
  dialog.showModal();
  if (ready) plan();
}

/** A call's tool and its arguments. The graph's tools are suggested, and any name is taken. */
function callFields(app, { id, name, args, invalid }) {
  const label = (tool) => `Arguments of ${tool} (JSON)`;
  const text = textarea(label(name), invalid ? String(args) : json(args));
  const known = h("datalist", { id: `tools-${id}` });
  const changed = () => !["", name].includes(input.value);
  const input = h("input", {
    type: "text",
    value: name ?? "",
    placeholder: name,
    list: known.id,
    spellcheck: "false",
    // The browser suggests only the names that contain what the field holds.
    onpointerdown: () => changed() || (input.value = ""),
    onblur: () => changed() || (input.value = name ?? ""),
    oninput: () => fill(text.element.firstChild, label(input.value || name)),
  });
  const suggest = (names) =>
    fill(
      known,
      names.map((value) => h("option", { value })),
    );
  app.attempt(app.ask({ do: "tools" }).then(suggest));
  const element = h("div", h("label.field", h("span", "Tool"), input), known);
  return { id, tool: { input, element, changed }, args: text };
}

export async function editMessage(app, number, index) {
  const message = await wholeItem(app, number);
  const isText = typeof message.raw.content === "string";
  const content = isText
    ? textarea(message.role === "tool" ? "Result" : "Text", message.raw.content)
    : textarea("Content blocks (JSON)", json(message.raw.content));
  const calls = message.calls.map((call) => callFields(app, call));
  const edited = (part) =>
    Object.fromEntries(
      calls.filter((call) => call[part].changed()).map((call) => [call.id, call[part].input.value]),
    );
  const change = () => ({
    kind: "message",
    index,
    [isText ? "content" : "blocks"]: content.changed() ? content.input.value : null,
    args: edited("args"),
    tools: edited("tool"),
  });
  const remove = (dialog) => () => {
    dialog.close();
    forkDialog(app, `Delete this ${message.role} message`, [], () => ({ kind: "delete", index }), {
      ready: true,
    });
  };
  const extra = (dialog) => button("Delete this message", remove(dialog), { class: "link apart" });
  forkDialog(
    app,
    `Edit this ${message.role} message`,
    [content, ...calls.flatMap((call) => [call.tool, call.args])],
    change,
    { extra },
  );
}

export async function editKey(app, key, stored) {
  const field = textarea(
    "New value (JSON). It replaces the old one; no reducer is applied.",
    json(await wholeValue(app, stored)),
  );
  forkDialog(app, `Edit ${key}`, [field], () => ({ kind: "state", key, text: field.input.value }));
}

/** For a key that has no value yet. */
export function setKey(app) {
  const name = h("input", { type: "text", required: true });
  const field = textarea("Value (JSON)", "");
  const fields = [{ element: h("label.field", h("span", "Key"), name) }, field];
  forkDialog(app, "Set a key", fields, () => ({
    kind: "state",
    key: name.value.trim(),
    text: field.input.value,
  }));
}

export function repair(app) {
  const what = h(
    "p",
    "Every call gets exactly one result, directly after it. Missing results become errors, and extra ones are dropped.",
  );
  forkDialog(app, "Repair the messages", [{ element: what }], () => ({ kind: "repair" }), { ready: true });
}

export function rerun(app) {
  forkDialog(app, "Rerun from here", [], () => null, { ready: true, verb: "Rerun" });
}
