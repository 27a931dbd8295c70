// Save as a test: the dialog that names a branch's recording and the pytest file that replays it.

import { button, fill, h, saveFile, set } from "./dom.js";

/** @import { Controller } from "./controller.js" */
/** @import { SavedTest } from "./protocol.js" */

const TITLE = "Save as a test";
const WHAT_RUNS =
  "The test replays this branch offline, and needs no key. Replies, results, requests, times and ids come " +
  "from the recording. Plain nodes really run.";
const EXPECT = 'Optional, one on each line, such as  "refund" in messages[-1].text';

/** @param {Controller} app */
export function saveTestDialog(app) {
  const at = app.tip?.id;
  if (!at) return app.attempt(Promise.reject(new Error("This run has no steps to save. Start it first.")));
  /** @type {Promise<SavedTest | null>} for the name as it was last typed */
  let planned;

  /** @param {string | null} typed */
  const plan = (typed) => {
    /** @type {Promise<SavedTest | null>} */
    const asked = app.ask({ do: "plan test", at, name: typed, expect: expect.value }).then(
      (test) => (asked === planned && show(test, typed === null), test),
      (error) => (asked === planned && (refuse(error), set(actions, { disabled: true })), null),
    );
    planned = asked;
    set(actions, { disabled: false }); // they wait for this plan, and Enter does nothing while they are off
  };

  /**
   * @param {SavedTest} test
   * @param {boolean} suggested
   */
  function show(test, suggested) {
    if (suggested && !name.value) set(name, { value: test.name }).select();
    if (suggested && !expect.value) set(expect, { value: test.expect.join("\n") });
    const file = (/** @type {string} */ path) =>
      h("li", h("code", path), test.existing.includes(path) && h("span.warn", " exists"));
    fill(
      files,
      h("p.muted", "In ", h("code", test.folder)),
      h("ul", test.paths.map(file)),
      h("pre", { tabindex: 0, "aria-label": "The test" }, test.source),
      test.warnings.map((warning) => h("p.warn", `Warning: ${warning}`)),
    );
    fill(outcome);
  }

  /** @param {Error} error */
  const refuse = (error) => fill(outcome, h("p.bad", { role: "alert" }, error.message));

  /**
   * @param {SavedTest} test
   * @param {string[]} replacing
   */
  const save = (test, replacing) =>
    app.ask({ do: "save test", at, name: test.name, expect: expect.value, replacing }).then(() => {
      const pytest = h("code", `pytest ${test.paths[1]}`);
      fill(
        outcome,
        h("p.good", { role: "status" }, "Saved. Run it with ", h("code", test.command)),
        h("p.muted", "Where Loopscope is installed beside pytest, ", pytest, " does the same."),
      );
      close.focus();
    }, refuse);

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    plan(name.value || null); // a file may have appeared since
    const test = await planned;
    if (!test) return;
    if (!test.existing.length) return save(test, []);
    // The focus stays where it is, so that a second Enter does not agree.
    const question = h("span.warn", { role: "alert" }, `Replace ${test.existing.join(" and ")}? `);
    fill(
      outcome,
      h(
        "p",
        question,
        button("Replace", () => save(test, test.existing)),
      ),
    );
  }

  async function download() {
    const test = await planned;
    if (!test) return;
    app.downloadTest(at ?? "", test.name, expect.value)?.then((blob) => {
      saveFile(blob, `test_${test.name}.zip`);
      fill(outcome, h("p", { role: "status" }, "Unpack the zip in that folder."));
    }, refuse);
  }

  const name = h("input", { type: "text", spellcheck: "false", oninput: () => plan(name.value) });
  const expect = h("textarea", {
    rows: 2,
    spellcheck: "false",
    placeholder: EXPECT,
    oninput: () => plan(name.value || null),
  });
  const files = h("div.files", h("p.muted", "Reading the branch…"));
  const outcome = h("div.preview");
  const actions = h("fieldset.row", h("button.primary", "Save in the project"), button("Download", download));
  const close = button("Close", () => dialog.close());
  const dialog = h(
    "dialog.saving",
    { "aria-label": TITLE, onclose: () => dialog.remove() },
    h(
      "form",
      { onsubmit },
      h("h3", TITLE),
      h("p.muted", WHAT_RUNS),
      h("label.field", h("span", "Test name"), name),
      h("label.field", h("span", "Expect of the final state"), expect),
      files,
      outcome,
      h("div.row", actions, close),
    ),
  );
  app.host.element.append(dialog);
  dialog.showModal();
  plan(null);
}
