// The form for an answer that has a JSON Schema: a field for each property, or JSON for the whole.

import { button, fill, fold, h, isObject, json } from "./dom.js";

/**
 * @typedef {{type?: string | string[], enum?: unknown[], const?: unknown, properties?: Record<string, Schema>,
 *   required?: string[], anyOf?: Schema[], $ref?: string, $defs?: Record<string, Schema>, default?: unknown,
 *   description?: string}} Schema
 * @typedef {{element: HTMLElement, read: () => string, touched: () => boolean}} Field
 *   `read` gives JSON as text, so that a long number is not rounded. It is empty if nothing is filled in.
 */

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/**
 * @param {Schema} root
 * @returns {{element: HTMLElement, read: (mayBeBlank: boolean) => string}}
 */
export function schemaForm(root) {
  const { properties, required = [] } = resolved(root, root);
  const fields = Object.entries(isObject(properties) ? (properties ?? {}) : {}).map(([name, schema]) => ({
    name,
    ...field(name + (required.includes(name) ? " *" : ""), resolved(schema, root)),
  }));
  const whole = fields.length ? null : field("Your answer", resolved(root, root));
  const raw = field("Your answer (JSON)", {});
  const body = h("div", whole ? whole.element : fields.map((one) => one.element));

  function readFields() {
    if (whole) return whole.read();
    const filled = fields.filter((one) => one.read());
    return `{${filled.map((one) => `${json(one.name)}: ${one.read()}`).join(", ")}}`;
  }

  const isRaw = () => body.contains(raw.element);
  const asJson = button("Answer as JSON", () => (fill(body, raw.element), asJson.remove()), {
    class: "link",
  });
  return {
    element: h(
      "div",
      body,
      h("div.row", asJson),
      fold("Schema", () => h("pre", json(root))),
    ),
    read(mayBeBlank) {
      if (isRaw()) return raw.read();
      const touched = [...fields, ...(whole ? [whole] : [])].some((one) => one.touched());
      return mayBeBlank && !touched ? "" : readFields();
    },
  };
}

/**
 * Follows a reference, and takes "this or null" as this.
 * @param {Schema} schema
 * @param {Schema} root
 * @returns {Schema}
 */
function resolved(schema, root) {
  if (!isObject(schema)) return {};
  const real = Array.isArray(schema.anyOf) ? schema.anyOf.filter((part) => part?.type !== "null") : [];
  const chosen = real.length === 1 ? { ...real[0], ...schema } : schema;
  return { ...root.$defs?.[String(chosen.$ref).replace("#/$defs/", "")], ...chosen };
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @returns {Field}
 */
function field(name, schema) {
  const choices =
    "const" in schema ? [schema.const] : schema.type === "boolean" ? [true, false] : schema.enum;
  const given = "const" in schema ? schema.const : (schema.default ?? undefined);
  const isText = schema.type === "string" && !choices;
  const isNumber = schema.type === "integer" || schema.type === "number";
  const first = given === undefined ? "" : isText ? String(given) : json(given, 0);
  /** @type {HTMLInputElement} */
  let input;
  if (Array.isArray(choices)) {
    const options = choices.map((one) =>
      h("option", { value: json(one, 0) }, typeof one === "string" ? one : json(one, 0)),
    );
    input = h("select", h("option", { value: "" }, "Choose"), options);
  } else if (isNumber) input = h("input", { type: "text", inputmode: "decimal" });
  else
    input = h("textarea", { rows: isText ? 1 : 2, spellcheck: "false", placeholder: isText ? "" : "JSON" });
  input.value = first;

  function read() {
    const text = isText ? input.value : input.value.trim();
    if (isText) return text || first ? json(text) : "";
    if (text && isNumber && !NUMBER.test(text)) throw new Error(`${name} must be a number, such as 12.5.`);
    try {
      if (text) JSON.parse(text);
    } catch (error) {
      throw new Error(`${name} is not valid JSON: ${/** @type {Error} */ (error).message}`, { cause: error });
    }
    return text;
  }

  const about = schema.description && h("span.muted", ` ${schema.description}`);
  return {
    element: h("label.field", h("span", name, about), input),
    read,
    touched: () => input.value !== first,
  };
}
