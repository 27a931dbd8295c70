// A variant's replies, under a tally of what they chose.

import { button, counted, fold, h } from "./dom.js";
import { messageBody } from "./content/message.js";

/** @import { SampleView } from "./protocol.js" */
/** @import { Round } from "./trial.js" */
/** @typedef {((sample: string) => void) | null} Use null if this tab cannot drive the run */

/** @param {SampleView} sample */
function choiceOf({ message }) {
  if (!message) return "an error";
  const names = message.calls.map((/** @type {{name: string}} */ call) => call.name);
  return names.sort().join(" + ") || "no tool";
}

/** @param {SampleView[]} samples */
export function tally(samples) {
  const groups = [...Map.groupBy(samples, choiceOf)].sort(([, one], [, other]) => other.length - one.length);
  const rows = groups.map(([choice, { length, 0: first }]) =>
    h(
      first.message ? "li" : "li.bad",
      { style: `--share: ${(100 * length) / samples.length}%` },
      h(first.message?.calls.length ? "code" : "span", choice),
      " ",
      h("b", `${length} of ${samples.length}`),
    ),
  );
  return rows.length > 0 && h("ul.tally", { "aria-label": "Tools chosen" }, rows);
}

/**
 * @param {SampleView} sample
 * @param {Use} use
 */
export function sampleCard({ id, message, markup, error, note, seconds, input_tokens, output_tokens }, use) {
  const tokens =
    input_tokens === null ? "tokens unknown" : `${input_tokens} in, ${output_tokens ?? "unknown"} out`;
  const title = use ? "Fork the run with it" : "Another tab is driving this run";
  return h(
    "article.sample",
    message ? messageBody(message, markup) : h("pre.bad", error),
    note && h("p.warn", note),
    h(
      "div.row",
      h("span.id", `${(seconds * 1000).toFixed(0)} ms${message ? `, ${tokens}` : ""}`),
      id && button("Use this reply", () => use?.(id), { class: "link apart", disabled: !use, title }),
    ),
  );
}

/**
 * The replies to wordings that the variant no longer has.
 * @param {Round[]} rounds
 * @param {Use} use
 */
export function earlierRounds(rounds, use) {
  const wording = (/** @type {Round} */ { edits }) =>
    Object.keys(edits).length
      ? Object.values(edits).map((text) => h("pre", text || "(empty)"))
      : h("p", "No edits");
  const build = () =>
    rounds.toReversed().map((round) =>
      h(
        "section.round",
        wording(round),
        tally(round.samples),
        round.samples.map((one) => sampleCard(one, use)),
      ),
    );
  return rounds.length > 0 && fold(counted(rounds.length, "earlier wording"), build);
}
