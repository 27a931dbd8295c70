// Under the list: what can be done with the selected runs, or else the space in use. Then the pages.

import { button, counted, fill, h, set } from "../dom.js";
import { bytes } from "../amounts.js";
import { askForName, askToDelete } from "./dialogs.js";
import { saveAsTests } from "./saving.js";

/** @import { RunPage } from "./protocol.js" */
/** @import { ListState } from "./state.js" */

const NOT_OWN = "Another program's threads are only read. Open one, and copy it to your runs.";

/** @param {ListState} list @param {HTMLElement} parent of the dialogs */
export function footer(list, parent) {
  const chosen = () => [...list.selected.values()];
  const pageNumber = () => list.listing?.page.number ?? 0;

  function compareBoth() {
    const [a, b] = chosen().map(({ place, id }) => ({ place, id }));
    list.server.act({ do: "compare", a, b });
  }

  const count = h("b", { role: "status" });
  const everyPage = button("Select every page", () => list.selectAll(), { class: "link" });
  const compare = button("Compare", compareBoth);
  const rename = button("Rename", () => askForName(parent, list, chosen()[0]));
  const save = button("Save as tests", () => saveAsTests(parent, list.server, chosen()));
  const remove = button("Delete", () => askToDelete(parent, list, chosen()));
  const clear = button("Clear", () => list.keepSelected(() => false), { class: "link" });
  const selection = h("div.row", { role: "group", "aria-label": "Selected runs" });
  fill(selection, count, clear, everyPage, compare, rename, save, remove);
  const [room, range] = [h("span.muted.room"), h("span.muted", { role: "status" })];
  const earlier = button("‹", () => list.turnTo(pageNumber() - 1), { "aria-label": "Previous page" });
  const later = button("›", () => list.turnTo(pageNumber() + 1), { "aria-label": "Next page" });
  const element = h("div.foot", selection, room, h("div.row.apart", range, earlier, later));

  function update() {
    const { listing, selected } = list;
    const own = list.server.host.data.places[0].id;
    const areOwn = chosen().every((run) => run.place === own);
    const hasPages = Boolean(listing && (listing.page.has_more || listing.page.number > 0));
    set(selection, { hidden: selected.size === 0 });
    fill(count, `${selected.size.toLocaleString("en")} selected`);
    const listsOnlyOwn = list.answered.place === own || list.server.host.data.places.length === 1;
    set(everyPage, { hidden: !(hasPages && listsOnlyOwn) || selected.size === listing?.page.total });
    set(compare, { disabled: selected.size !== 2, title: selected.size !== 2 && "Select two runs" });
    set(rename, { hidden: selected.size !== 1 });
    for (const one of [rename, save, remove]) set(one, { disabled: !areOwn, title: !areOwn && NOT_OWN });
    const used = listing?.stored_in && `${bytes(listing.bytes_used)} in ${listing.stored_in}`;
    fill(set(room, { hidden: selected.size > 0, title: used }), used);
    const said = listing ? rangeOf(listing.page) : "";
    if (range.textContent !== said) fill(range, said); // or a screen reader would repeat it
    set(earlier, { hidden: !hasPages, disabled: pageNumber() === 0 });
    set(later, { hidden: !hasPages, disabled: !listing?.page.has_more });
  }

  return { element, update };
}

/** @param {RunPage} page */
function rangeOf({ rows, skipped, total }) {
  if (total === rows.length) return counted(total, "run");
  const [first, last] = [skipped + 1, skipped + rows.length].map((one) => one.toLocaleString("en"));
  return `${first}–${last}${total === null ? " and more" : ` of ${counted(total, "run")}`}`;
}
