// Follow: where a text came from, where it was carried and where it was lost. The server works that out.

import { answerTo } from "../answers.js";
import { badge, button, empty, h, link, set, view } from "../dom.js";
import { seen, watch } from "../views.js";
import { titleOf } from "./words.js";

/** @import { Controller } from "../controller.js" */
/** @import { Event as StoryEvent, Story } from "../protocol.js" */

/** @type {Record<string, string>} */
const TONES = { origin: "new", lost: "removed" };

/** @param {string} sentence in which the keys of the state stand between backticks */
const withCode = (sentence) =>
  sentence.split(/`([^`\s]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

/**
 * While the user types or reaches for the button. If this fails, so will the question, which then says why.
 * @param {Controller} app
 */
export const prepareToFollow = (app) => app.live && app.ask({ do: "prepare to follow" }).catch(() => {});

/** @param {Controller} app */
export function storyList(app) {
  const element = h("section.story", { "aria-label": "Follow" });
  const answer = answerTo(app, element, () => {
    const { followed } = app.focus;
    // The verdict is of a branch, so it is the same for each step of that.
    const at = followed && app.tip && app.run.ancestors(app.tip).find((step) => step.forks || !step.parent);
    return followed ? { do: /** @type {const} */ ("follow"), text: followed, at: at ? at.id : null } : null;
  });
  return view(element, () => {
    if (answer.error) return h("p.bad", { role: "alert" }, answer.error);
    return answer.value ? told(app, answer.value) : empty("Following…");
  });
}

/**
 * @param {Controller} app
 * @param {Story} story
 */
function told(app, { verdict, events, notes }) {
  const leads = events.find((event) => event.leads.length)?.leads ?? [];
  const follow = (/** @type {string} */ lead) =>
    button(lead, () => app.focus.follow(lead), { title: `Follow ${lead}` });
  const before = app.focus.followedBefore.at(-1);
  return [
    h("p.verdict", { role: "status" }, withCode(verdict)),
    leads.length > 0 &&
      h("p.row.leads", h("span.muted", "Follow what that model was sent:"), leads.map(follow)),
    before &&
      h(
        "p",
        link(`Back to “${before}”`, () => app.focus.followAgain()),
      ),
    events.map((event, index) => eventRow(app, event, `event ${index}`)),
    notes.map((note) => h("p.muted", note)),
  ];
}

/**
 * @param {Controller} app
 * @param {StoryEvent} event
 * @param {string} key
 */
function eventRow(app, event, key) {
  const { run, focus } = app;
  const { span: id, step, branch, count, excerpt } = event;
  const title = seen(() => {
    const span = run.spans.get(id);
    return span && titleOf(run, span);
  });
  const where = [title, step !== null && `step ${step}`, branch, count > 1 && `${count} times`];
  const at = excerpt.toLowerCase().indexOf(focus.followed.toLowerCase());
  const end = at + focus.followed.length;
  const row = h(
    "button.result.event",
    { type: "button", "data-event": event.event, onclick: () => focus.goToEvent(event, key) },
    h("span.said", badge(event.event, TONES[event.event]), " ", withCode(event.sentence)),
    h("span.muted", where.filter(Boolean).join(" · ")),
    excerpt &&
      h(
        "span.excerpt",
        at < 0 ? excerpt : [excerpt.slice(0, at), h("mark", excerpt.slice(at, end)), excerpt.slice(end)],
      ),
  );
  return watch(row, () => set(row, { "aria-current": seen(() => focus.match?.result === key) && "true" }));
}

/**
 * A button that appears beside any text that is selected in the debugger.
 * @param {Controller} app
 * @param {() => void} open shows the panel that has the story
 */
export function followButton(app, open) {
  const selected = () => String(getSelection() ?? "").trim();
  /** @returns {boolean} whether anything was selected */
  function follow() {
    const text = app.live && app.hasCalls ? selected() : "";
    set(element, { hidden: true });
    if (!text) return false;
    getSelection()?.removeAllRanges();
    open();
    app.focus.follow(text);
    return true;
  }
  const keepTheSelection = (/** @type {PointerEvent} */ event) => event.preventDefault();
  const element = h(
    "button.follow.primary",
    { type: "button", hidden: true, onmousedown: keepTheSelection },
    "Follow",
  );
  set(element, {
    title: "Where this text came from and where it went (F)",
    "aria-label": "Follow the selection",
  });
  element.addEventListener("pointerup", (/** @type {PointerEvent} */ event) => event.stopPropagation());
  element.addEventListener("click", follow);

  /** @param {PointerEvent} event */
  function offer({ clientX, clientY, target }) {
    const isInAField = /** @type {Element} */ (target).closest("input, textarea, dialog");
    const box = app.host.element.getBoundingClientRect();
    const [left, top] = [
      Math.min(clientX - box.left + 6, box.width - 80),
      Math.min(clientY - box.top + 14, box.height - 30),
    ];
    // A click clears the selection only after this event.
    setTimeout(() => {
      const isOffered = app.live && app.hasCalls && !isInAField && selected();
      if (isOffered) prepareToFollow(app);
      set(element, { hidden: !isOffered, style: `left: ${left}px; top: ${top}px` });
    });
  }
  app.host.element.addEventListener("pointerup", offer);
  app.host.element.addEventListener("scroll", () => selected() || set(element, { hidden: true }), true);
  return { element, follow };
}
