// The server sends only the start of a long message or value. This fetches the rest when it is wanted.

/** @import { Controller } from "../controller.js" */
/** @import { Run } from "../run.js" */

const MOST_CHARACTERS = 4_000_000; // in one request

/**
 * Fetch those of these items that are folded.
 * @param {Controller} app
 * @param {number[]} numbers
 */
export async function fetchWhole(app, numbers) {
  const { run } = app;
  const folded = numbers.filter((number) => run.items[number].folded && !run.whole.has(number));
  const missing = folded.filter((number) => !run.fetching.has(number));
  for (let last = Promise.resolve(); missing.length;) {
    let room = MOST_CHARACTERS;
    const end = missing.findIndex((number) => (room -= run.items[number].folded) < 0);
    const items = missing.splice(0, end < 0 ? missing.length : end + 1);
    last = last
      .then(() => fetchAtOnce(app, run, items))
      .finally(() => items.forEach((one) => run.fetching.delete(one)));
    for (const number of items) run.fetching.set(number, last);
  }
  await Promise.all(folded.map((number) => run.fetching.get(number)));
}

/**
 * @param {Controller} app
 * @param {Run} run
 * @param {number[]} items
 */
async function fetchAtOnce(app, run, items) {
  if (run.session !== app.session) return;
  const fetched = await app.ask({ do: "unfold", items });
  items.forEach((number, index) => run.whole.set(number, fetched[index]));
  app.host.redraw();
}

/**
 * For a view, which is drawn again once they are here.
 * @param {Controller} app
 * @param {number[]} numbers
 */
export function needWhole(app, numbers) {
  return fetchWhole(app, numbers).catch((error) => app.report(error.message));
}

/**
 * @param {Controller} app
 * @param {number} number
 */
export async function wholeItem(app, number) {
  const { run } = app;
  await fetchWhole(app, [number]);
  return run.item(number);
}

/**
 * @param {Controller} app
 * @param {number[]} numbers of items that are to be shown whole
 */
export function showWhole(app, numbers) {
  for (const number of numbers) app.run.opened.set(number, true);
  app.host.redraw();
  return needWhole(app, numbers);
}
