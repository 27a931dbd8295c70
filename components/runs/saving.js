// Saves the selected runs as tests. It first shows each test's file, and what the user must know about it.

import { counted, fill, h, saveFile, set } from "../dom.js";
import { showDialog } from "./dialogs.js";
import { messageOf } from "./server.js";

/** @import { Chosen, NamedTest, SavedTest } from "./protocol.js" */
/** @import { Server } from "./server.js" */

const WHAT_IT_DOES =
  "Each run's newest branch becomes a recording, and a test that replays it. No file is written over.";

/** @param {HTMLElement} parent @param {Server} server @param {Chosen[]} runs */
export async function saveAsTests(parent, server, runs) {
  /** @type {{test: NamedTest, plan: SavedTest, outcome: HTMLElement, isSaved?: boolean}[]} */
  const planned = [];
  const [items, progress] = [h("ul.tests"), h("p", { role: "status" })];

  async function save() {
    for (const one of planned.filter(({ isSaved }) => !isSaved)) {
      if (!dialog.open) return;
      const problem = await server.ask({ do: "save test", test: one.test }).catch(messageOf);
      one.isSaved = problem === null;
      fill(
        one.outcome,
        problem ? h("p.bad", `Not saved: ${problem}`) : h("p.good", "Saved. ", h("code", one.plan.command)),
      );
    }
    fill(
      progress,
      `Saved ${planned.filter(({ isSaved }) => isSaved).length} of ${counted(runs.length, "run")}.`,
    );
  }

  async function download() {
    saveFile(
      await server.download({ do: "download tests", tests: planned.map(({ test }) => test) }),
      "tests.zip",
    );
    fill(progress, "Unpack the zip in the project's folder.");
  }

  const content = [h("p.muted", WHAT_IT_DOES), items, progress];
  const acts = { "Save in the project": save, Download: download };
  const { dialog, buttons } = showDialog(parent, "Save as tests", content, acts);
  set(buttons, { disabled: true });
  for (const [index, { id, title }] of runs.entries()) {
    if (!dialog.open) return;
    fill(progress, `Reading run ${index + 1} of ${runs.length}…`);
    const taken = planned.map(({ test }) => test.name);
    const plan = await server.ask({ do: "plan test", id, taken }).catch(messageOf);
    if (typeof plan === "string") {
      items.append(h("li", h("b", title), h("p.bad", `Left out: ${plan}`)));
      continue;
    }
    const outcome = h("div");
    planned.push({ test: { id, name: plan.name }, plan, outcome });
    const file = h("p", h("code", plan.paths[1]), h("span.muted", ` in ${plan.folder}`));
    items.append(
      h(
        "li",
        h("b", title),
        file,
        plan.warnings.map((one) => h("p.warn", `Warning: ${one}`)),
        outcome,
      ),
    );
  }
  fill(progress, `${planned.length} of ${counted(runs.length, "run")} can be saved.`);
  set(buttons, { disabled: planned.length === 0 });
}
