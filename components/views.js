// The one rule of drawing: a view is drawn again when something that it read has changed.
//
// While a view draws, each read of an observed object is noted with its result. `refresh` repeats those
// reads and compares. So a view names nothing that it depends on, and cannot leave anything out.

/** @typedef {{draw: () => void, reads: [() => unknown, unknown][], keys: Map<object, Set<string>>}} View */

/** @type {View | null} */
let drawing = null;
/** @type {WeakMap<Element, View[]>} */
const views = new WeakMap();

/**
 * @template T
 * @param {View | null} view
 * @param {() => T} work
 */
function notingFor(view, work) {
  const outer = drawing;
  drawing = view;
  try {
    return work();
  } finally {
    drawing = outer;
  }
}

/**
 * The view does not depend on what this reads. It is for the first value of a field that the user types in.
 * @template T
 * @param {() => T} read
 */
export const unseen = (read) => notingFor(null, read);

/**
 * The view depends on the result, and not on each thing that was read to get it.
 * @template T
 * @param {() => T} read
 */
export function seen(read) {
  if (!drawing) return read();
  const value = unseen(read);
  drawing.reads.push([read, value]);
  return value;
}

/** @type {ProxyHandler<any>} */
const NOTING = {
  get(target, key, receiver) {
    if (!drawing || typeof key === "symbol") return Reflect.get(target, key, receiver);
    const read = () => Reflect.get(target, key, receiver);
    const keys = drawing.keys.get(target) ?? new Set();
    if (keys.has(key)) return unseen(read);
    drawing.keys.set(target, keys.add(key));
    return seen(read);
  },
};

/**
 * Its properties may change. What they hold is replaced, never changed, unless it is observed too.
 * @template {object} T
 * @param {T} object
 * @returns {T}
 */
export const observed = (object) => new Proxy(object, NOTING);

export class Observed {
  constructor() {
    return observed(this);
  }
}

/**
 * @template K, V
 * @extends {Map<K, V>}
 */
export class ObservedMap extends Map {
  /** @param {K} key */
  get(key) {
    return seen(() => super.get(key));
  }
  /** @param {K} key */
  has(key) {
    return seen(() => super.has(key));
  }
  values() {
    seen(() => this.size);
    return super.values();
  }
}

/**
 * Calls `draw` now, and at each refresh of the element's part of the page after what it read has changed.
 * @template {Element} E
 * @param {E} element
 * @param {() => void} draw
 */
export function watch(element, draw) {
  /** @type {View} */
  const view = { draw, reads: [], keys: new Map() };
  views.set(element, [...(views.get(element) ?? []), view]);
  element.setAttribute("data-view", "");
  redraw(view);
  return element;
}

/** @param {View} view */
function redraw(view) {
  Object.assign(view, { reads: [], keys: new Map() });
  try {
    notingFor(view, view.draw);
  } catch (error) {
    reportError(error); // and go on, or the views after this one would show what is no longer so
  }
}

/**
 * @param {unknown} one
 * @param {unknown} other
 */
const same = (one, other) =>
  Object.is(one, other) ||
  (Array.isArray(one) &&
    Array.isArray(other) &&
    one.length === other.length &&
    one.every((item, index) => Object.is(item, other[index])));

/**
 * Brings the views inside an element up to date, outer ones first.
 * @param {Element} root
 */
export function refresh(root) {
  for (const element of root.querySelectorAll("[data-view]")) {
    for (const view of views.get(element) ?? []) {
      if (!root.contains(element) || unseen(() => view.reads.every(([read, was]) => same(read(), was))))
        continue;
      redraw(view);
      refresh(element); // it may have put back views that were kept aside
    }
  }
}

/**
 * For a list that is drawn often. A row with the same data as last time is the same element, with its open
 * folds and its scroll. Each row is a view, so whatever else `draw` reads keeps it up to date.
 * @template Data
 * @param {() => HTMLElement} make an empty row
 * @param {(row: HTMLElement, data: Data) => void} draw
 * @returns {(rows: Data[]) => HTMLElement[]}
 */
export function reusing(make, draw) {
  /** @type {Map<string, HTMLElement[]>} */
  let kept = new Map();
  /** @param {Data} data */
  const fresh = (data, row = make()) => watch(row, () => draw(row, data));
  return (rows) => {
    const last = kept;
    kept = new Map();
    return rows.map((data) => {
      const key = JSON.stringify(data);
      const row = last.get(key)?.shift() ?? fresh(data);
      kept.set(key, [...(kept.get(key) ?? []), row]);
      return row;
    });
  };
}
