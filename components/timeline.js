// @ts-nocheck
// The steps of a run as a line to scrub along, with a lane for each branch, and the way into subgraphs.

import { branchPicker } from "./branches.js";
import { button, fill, h, nodeList, set, svg, view } from "./dom.js";
import { taskOf } from "./tree/words.js";
import { observed, refresh, watch } from "./views.js";

const LANE = 27;
const TOP = 24;
const EDGE = 30;
const WIDEST = 96;
const IDLE = 0.25; // of a column, for a step in which middleware changed nothing

export function timeline(app) {
  const [steps, cursor] = [svg("g"), svg("circle", { class: "cursor", r: 8.5 })];
  const picture = svg("svg", { "aria-hidden": "true" }, steps, cursor);
  const track = h("div.track", { role: "slider", tabindex: 0, "aria-label": "Timeline" }, picture);
  const crumbs = view(h("nav.crumbs", { "aria-label": "Subgraphs" }), () => crumbsOf(app));
  const element = h("div.timeline", crumbs, h("div.lanes", track, branchPicker(app)));
  const known = observed({ width: 0, places: new Map() });
  let revealed = null;
  let scrolled = false;
  track.addEventListener("scroll", () => (scrolled = track.scrollTop > 0));

  new ResizeObserver(([{ contentRect }]) => {
    known.width = contentRect.width;
    refresh(element);
  }).observe(track);

  function scrub(event) {
    const box = picture.getBoundingClientRect();
    const distance = ({ x, y }) =>
      Math.abs(x - event.clientX + box.left) + Math.abs(y - event.clientY + box.top) / 2;
    const nearest = [...known.places].reduce((best, other) =>
      distance(other[1]) < distance(best[1]) ? other : best,
    );
    if (nearest[0] !== app.step) app.show(nearest[0]);
  }
  track.addEventListener("pointerdown", (event) => {
    track.setPointerCapture(event.pointerId);
    if (known.places.size) scrub(event);
  });
  track.addEventListener(
    "pointermove",
    (event) => known.places.size && track.hasPointerCapture(event.pointerId) && scrub(event),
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

  // Moving along a branch moves only the cursor.
  watch(steps, () => {
    const [{ run, branch }, { width }] = [app, known];
    run.acrossSteps(() => {
      const places = layOut(run, branch.length ? run.level(branch[0]) : []);
      const furthest = (side, least) =>
        [...places.values()].reduce((most, one) => Math.max(most, one[side]), least);
      const gap = Math.min(WIDEST, (width - 2 * EDGE) / furthest("column", 1));
      for (const place of places.values()) place.x = EDGE + place.column * gap;
      set(picture, { width: Math.max(width, 0), height: furthest("y", TOP) + 10 });
      fill(steps, branch.length > 0 && width > 0 && draw(run, places, new Set(branch), gap, width));
      known.places = places;
    });
  });
  watch(cursor, () => {
    const { step, branch } = app;
    const place = known.width > 0 && known.places.get(step);
    set(track, {
      "aria-valuemin": branch[0]?.number ?? 0,
      "aria-valuemax": branch.at(-1)?.number ?? 0,
      "aria-valuenow": step?.number ?? 0,
    });
    set(cursor, { cx: place?.x, cy: place?.y, visibility: !place && "hidden" });
    steps.querySelector(".shown")?.classList.remove("shown");
    if (!place) return;
    place.caption?.classList.add("shown");
    if (step.owner && revealed !== step.id) queueMicrotask(revealCrumb);
    if (revealed !== step.id) reveal(step, place);
  });

  function revealCrumb() {
    crumbs.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** The lanes scroll once there are more than fit. */
  function reveal(step, { y, lane }) {
    revealed = step.id;
    if (lane === 0 && !scrolled) return; // measuring forces a layout, which most steps can do without
    track.scrollTop = Math.min(Math.max(track.scrollTop, y + LANE / 2 - track.clientHeight), y - TOP);
  }

  return { element, press };
}

function layOut(run, steps) {
  const places = new Map();
  let lanes = 0;
  for (const step of steps) {
    const parent = run.parent(step);
    const from = places.get(parent);
    const lane = from && !step.forks ? from.lane : lanes++;
    // Captions are centred, so an idle step takes its room from the column between its two neighbours.
    const columns = step.idle ? IDLE : parent?.idle ? 1 - IDLE : 1;
    const column = from ? from.column + (step.column - parent.column) * columns : 0;
    places.set(step, { lane, column, y: TOP + lane * LANE });
  }
  return places;
}

function draw(run, places, branch, gap, width) {
  const lines = { on: "", off: "" };
  const marks = [];
  const tips = run.tips([...branch][0]);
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
    if (sign || gap >= 12) {
      const kind = { "×": "bad", "!": "bad", "?": "warn" }[sign] ?? on;
      const title = svg(
        "title",
        {},
        `step ${step.number}: ${captionOf(step)}${sign === "!" ? " (has a fault)" : ""}`,
      );
      marks.push(svg("circle", { class: kind, cx: x, cy: y, r: sign ? 6.5 : step.idle ? 2 : 3.5 }, title));
      if (sign) marks.push(svg("text", { class: "sign", x, y: y + 3.5 }, sign));
    }
    const room = Math.floor(gap / 6);
    if (on === "on" && !step.idle && (room >= 5 || (step.turn > 1 && step.source === "input" && gap >= 4))) {
      const caption = captionOf(step);
      const longest = step.source === "input" ? Math.max(room, 8) : room;
      const text = caption.length > longest ? `${caption.slice(0, longest - 1)}…` : caption;
      const beside = step.source === "fork" ? 19 : 0; // of the line that comes straight down to it
      const half = text.length * 3; // no caption may be cut off at an edge
      const middle = Math.max(Math.min(x + beside, width - half), half);
      marks.push((places.get(step).caption = svg("text", { class: "caption", x: middle, y: y - 12 }, text)));
    }
  }
  marks.push(laneNames(run, places, branch, gap));
  const paths = ["off", "on"].map((kind) => svg("path", { class: kind, d: lines[kind] }));
  return [paths, marks];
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
  // "tools" says nothing. The name of the user's own node says more than the tools that it called.
  const ran = step.tools?.length && step.ran.every((node) => node === "tools") ? step.tools : step.ran;
  return { update: "edit", fork: "rerun" }[step.source] ?? (nodeList(ran ?? []) || String(step.number));
}

/** The graphs around the shown step, the runs beside it, and those that start from it. */
function crumbsOf(app) {
  const { run, step, state } = app;
  const around = step ? run.enclosing(step).reverse() : [];
  const groups = around.map((one) => run.children(one));
  // The line keeps its room, or else the call tree would move under the pointer as a sub-agent is selected.
  if (!groups[0]?.length) return run.hasSubgraphs && h("span");
  const link = (label, to, current) =>
    button(label, () => app.show(to), { "aria-current": current && "true", title: label });
  const levels = groups.map((runs, level) => {
    const tasks = runs.map((steps) => (runs.length > 1 ? taskOf(run, steps) : ""));
    const areToldApart = tasks.every(Boolean) && new Set(tasks).size === runs.length;
    return runs.map((steps, index) => {
      const inside = around[level + 1];
      const here = inside?.namespace === steps[0].namespace;
      const paused = state.paused.includes(steps.at(-1).id);
      const { path, agent } = steps[0];
      const name =
        areToldApart && agent ? agent : [...new Set([path.at(-1), agent].filter(Boolean))].join(": ");
      const which = areToldApart ? `: ${tasks[index]}` : runs.length > 1 ? ` #${index + 1}` : "";
      const label = `${name}${which}${paused && !here ? " (paused)" : ""}`;
      return link(label, here ? inside : paused ? steps.at(-1) : steps[0], here && inside === step);
    });
  });
  return [
    link("root", around[0], around[0] === step),
    levels.map((links) => links.length > 0 && [h("span.muted", "›"), links]),
  ];
}
