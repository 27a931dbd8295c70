// @ts-nocheck
// The steps of a run as a line to scrub along, with a lane for each branch, and the way into subgraphs.

import { branchPicker } from "./branches.js";
import { button, fill, h, nodeList, refill, set, svg } from "./dom.js";

const LANE = 27;
const TOP = 24;
const EDGE = 30;
const WIDEST = 96;

export function timeline(app) {
  const picture = svg("svg", { "aria-hidden": "true" });
  const track = h("div.track", { role: "slider", tabindex: 0, "aria-label": "Timeline" }, picture);
  const crumbs = h("nav.crumbs", { "aria-label": "Subgraphs" });
  const picker = branchPicker(app);
  const element = h("div.timeline", crumbs, h("div.lanes", track, picker.element));
  let places = new Map();
  let width = 0;
  let revealed = null;
  let scrolled = false;
  track.addEventListener("scroll", () => (scrolled = track.scrollTop > 0));

  new ResizeObserver(([{ contentRect }]) => {
    width = contentRect.width;
    update();
  }).observe(track);

  function scrub(event) {
    const box = picture.getBoundingClientRect();
    const distance = ({ x, y }) =>
      Math.abs(x - event.clientX + box.left) + Math.abs(y - event.clientY + box.top) / 2;
    const nearest = [...places].reduce((best, other) =>
      distance(other[1]) < distance(best[1]) ? other : best,
    );
    if (nearest[0] !== app.step) app.show(nearest[0]);
  }
  track.addEventListener("pointerdown", (event) => {
    track.setPointerCapture(event.pointerId);
    if (places.size) scrub(event);
  });
  track.addEventListener(
    "pointermove",
    (event) => places.size && track.hasPointerCapture(event.pointerId) && scrub(event),
  );

  function otherBranch(direction) {
    const tips = app.run.tips(app.step);
    const tip = tips.at((tips.indexOf(app.branch.at(-1)) + direction) % tips.length);
    app.show(app.run.beside(app.step, tip), tip);
  }

  function press(key) {
    const moves = {
      ArrowLeft: app.back,
      ArrowRight: () => app.show(app.later),
      Home: () => app.show(app.branch[0]),
      End: () => app.show(app.branch.at(-1)),
      ArrowUp: () => otherBranch(-1),
      ArrowDown: () => otherBranch(1),
    };
    const allowed =
      app.step && key in moves && (track.matches(":focus") || ["ArrowLeft", "ArrowRight"].includes(key));
    if (allowed) moves[key]();
    return allowed;
  }

  function update() {
    const { step, run, branch } = app;
    const steps = step ? run.level(step) : [];
    const gap = Math.min(WIDEST, (width - 2 * EDGE) / Math.max(...steps.map((one) => one.column), 1));
    places = layOut(run, steps, gap);
    const bottom = Math.max(...[...places.values()].map((place) => place.y), TOP);
    set(picture, { width: Math.max(width, 0), height: bottom + 10 });
    fill(picture, step && width > 0 && draw(app, places, new Set(branch), gap));
    set(track, {
      "aria-valuemin": branch[0]?.number ?? 0,
      "aria-valuemax": branch.at(-1)?.number ?? 0,
      "aria-valuenow": step?.number ?? 0,
    });
    drawCrumbs(app, crumbs);
    picker.update();
    if (step && width > 0 && revealed !== step.id) reveal(step);
  }

  /** The lanes scroll once there are more than fit. */
  function reveal(step) {
    revealed = step.id;
    const { y, lane } = places.get(step);
    if (lane === 0 && !scrolled) return; // measuring forces a layout, which most steps can do without
    track.scrollTop = Math.min(Math.max(track.scrollTop, y + LANE / 2 - track.clientHeight), y - TOP);
  }

  return { element, update, press };
}

function layOut(run, steps, gap) {
  const places = new Map();
  let lanes = 0;
  for (const step of steps) {
    const parent = run.parent(step);
    const lane = parent && !step.forks ? places.get(parent).lane : lanes++;
    places.set(step, { lane, x: EDGE + step.column * gap, y: TOP + lane * LANE });
  }
  return places;
}

function draw(app, places, branch, gap) {
  const { run, step: shown } = app;
  const lines = { on: "", off: "" };
  const marks = [];
  const tips = run.tips(shown);
  const faulty = new Set(
    tips.flatMap(run.faults).flatMap((finding) => enclosingIds(run, finding.checkpoint_id)),
  );
  for (const [step, { x, y }] of places) {
    const from = places.get(run.parent(step));
    const on = branch.has(step) ? "on" : "off";
    if (from)
      lines[on] +=
        `M${from.x} ${from.y}${from.y === y ? "" : `Q${from.x} ${y} ${Math.min(x, from.x + LANE)} ${y}`}H${x}`;
    if (step.turn > 1 && step.source === "input")
      marks.push(svg("path", { class: "turn", d: `M${x - gap / 2} ${y - 8}v16` }));
    const sign =
      step.status === "error" ? "×" : faulty.has(step.id) ? "!" : step.status === "interrupt" ? "?" : "";
    const caption = captionOf(step);
    if (sign || gap >= 12) {
      const kind = { "×": "bad", "!": "bad", "?": "warn" }[sign] ?? on;
      const title = svg(
        "title",
        {},
        `step ${step.number}: ${caption}${sign === "!" ? " (has a fault)" : ""}`,
      );
      marks.push(svg("circle", { class: kind, cx: x, cy: y, r: sign ? 6.5 : 3.5 }, title));
      if (sign) marks.push(svg("text", { class: "sign", x, y: y + 3.5 }, sign));
    }
    const room = Math.floor(gap / 6);
    if (on === "on" && (room >= 5 || (step.turn > 1 && step.source === "input" && gap >= 4))) {
      const text =
        caption.length > Math.max(room, 7) ? `${caption.slice(0, Math.max(room, 7) - 1)}…` : caption;
      const beside = step.source === "fork" ? 19 : 0; // of the line that comes straight down to it
      const kind = step === shown ? "caption shown" : "caption";
      marks.push(svg("text", { class: kind, x: x + beside, y: y - 12 }, text));
    }
  }
  marks.push(laneNames(run, places, branch, gap));
  const { x, y } = places.get(shown);
  const paths = ["off", "on"].map((kind) => svg("path", { class: kind, d: lines[kind] }));
  return [paths, marks, svg("circle", { class: "cursor", cx: x, cy: y, r: 8.5 })];
}

/** Where a lane has left the shown branch, its name takes the place of the captions. */
function laneNames(run, places, branch, gap) {
  const lanes = Map.groupBy(
    [...places].filter(([step]) => !branch.has(step) && !step.owner),
    ([, { lane }]) => lane,
  );
  return [...lanes.values()].map(([[step, { x, y }]]) => {
    const left = step.source === "fork" ? -6 : Math.min(gap / 2 - 8, 14);
    return svg("text", { class: "caption name", x: x - left, y: y - 10 }, run.branchName(step));
  });
}

function enclosingIds(run, id) {
  const step = run.steps.get(id);
  return step
    ? [
        id,
        ...run
          .enclosing(step)
          .slice(1)
          .map((owner) => (run.ledTo(owner) ?? owner).id),
      ]
    : [];
}

function captionOf(step) {
  if (step.source === "input") return step.turn > 1 ? `turn ${step.turn}` : "input";
  if (step.tried?.length) return "tried";
  return { update: "edit", fork: "rerun" }[step.source] ?? (nodeList(step.ran ?? []) || String(step.number));
}

/** The graphs around the shown step, the runs beside it, and those that start from it. */
function drawCrumbs(app, crumbs) {
  const { run, step, state } = app;
  const around = step ? run.enclosing(step).reverse() : [];
  const groups = around.map(run.children.bind(run));
  const key = [
    around.map((one) => one.id),
    groups.map((runs) => runs.map((steps) => steps.length)),
    state.paused,
  ];
  refill(crumbs, key, () => {
    if (!groups[0]?.length) return [];
    const link = (label, to, current) =>
      button(label, () => app.show(to), { "aria-current": current && "true" });
    const levels = groups.map((runs, level) =>
      runs.map((steps, index) => {
        const inside = around[level + 1];
        const here = inside?.namespace === steps[0].namespace;
        const paused = state.paused.includes(steps.at(-1).id);
        const name = [...new Set([steps[0].path.at(-1), steps[0].agent].filter(Boolean))].join(": ");
        const label = `${name}${runs.length > 1 ? ` #${index + 1}` : ""}${paused && !here ? " (paused)" : ""}`;
        return link(label, here ? inside : paused ? steps.at(-1) : steps[0], here && inside === step);
      }),
    );
    return [
      link("root", around[0], around[0] === step),
      levels.map((links) => links.length > 0 && [h("span.muted", "›"), links]),
    ];
  });
}
