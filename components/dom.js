// @ts-nocheck
// Builds elements. Text always goes in as text nodes, so nothing from a run can become markup.

import { watch } from "./views.js";

export const isObject = (value) => Boolean(value) && Object.getPrototypeOf(value) === Object.prototype;

/** `h("div.a.b", {title: "x", onclick}, ...children)`. The attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = isObject(rest[0]) ? rest.shift() : {};
  return fill(set(element, attributes), ...rest);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    // Not element.onkeydown = ...: a handler set that way cancels the event by returning false.
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value" || name === "checked") element[name] = value;
    else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value))
      element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Give an element these children, moving as few as possible so that layout, scroll and focus are kept. */
export function fill(element, ...children) {
  const wanted = children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
  const keep = new Set(wanted);
  for (const child of [...element.childNodes]) if (!keep.has(child)) child.remove();
  wanted.forEach((child, index) => {
    const present = element.childNodes[index];
    if (present !== child) element.insertBefore(child, present ?? null);
  });
  return element;
}

/**
 * An element whose children are built again whenever something that `build` read has changed.
 * @param {string | HTMLElement} selector
 * @param {() => unknown} build
 * @returns {HTMLElement}
 */
export function view(selector, build) {
  const element = typeof selector === "string" ? h(selector) : selector;
  return watch(element, () => {
    try {
      fill(element, build());
    } catch (error) {
      fill(element, h("p.bad", "Loopscope could not draw this, through a fault of its own."));
      throw error;
    }
  });
}

/** For a form, which keeps what was typed in it until `key` names another form. All else is a `view`. */
export function refill(element, key, build) {
  const text = JSON.stringify(key);
  if (element.builtFor !== text) {
    element.builtFor = text;
    fill(element, build());
  }
  return element;
}

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);
export const badge = (text, kind = "plain") => h(`span.badge.${kind}`, text);
export const empty = (text) => h("p.empty", text);
export const json = (value, indent = 2) => JSON.stringify(value, null, indent) ?? "null";
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const link = (label, onclick, attributes = {}) =>
  button(label, onclick, { class: "link", ...attributes });
export const nodeName = (name) => name.replace(/^__(start|end)__$/, "$1");

/** "tools ×2, audit" */
export function nodeList(names) {
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].map(([name, count]) => nodeName(name) + (count > 1 ? ` ×${count}` : "")).join(", ");
}

/** A fold whose content is built when it is first opened. */
export function fold(summary, build, open = false) {
  const details = h("details", { open }, h("summary", summary));
  const load = () => details.open && details.children.length === 1 && details.append(view("div", build));
  details.addEventListener("toggle", load);
  load();
  return details;
}

/** Hand a file to the browser, as a download. */
export function saveFile(blob, name) {
  const anchor = h("a", { download: name });
  anchor.href = URL.createObjectURL(blob);
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

export function sourceCode(source) {
  const lines = source.text
    .split("\n")
    .map((line, index) => h("span", { "data-line": source.line + index }, `${line}\n`));
  return h("pre.source", lines);
}
