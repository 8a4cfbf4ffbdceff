// The map of branches. It loads a page at a time, and draws only the rows in view.

import { attempt } from "./answers.js";
import { speakerOf } from "./avatars.js";
import { byId, coalesced, counted, el, number, svg } from "./dom.js";
import { Lanes } from "./lanes.js";
import { story } from "./story.js";

const ROW = 54;
const LANE = 16;
const MOST_LANES = 7;
const PAGE = 200;
const SPARE_ROWS = 8;
const KEY_STEPS = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10, End: -Infinity, Home: Infinity };

// The scroller is reversed, so row 0, the story's end, is at the bottom and at scroll position 0.
const scroller = byId("map");
const sheet = scroller.appendChild(el("div.sheet", { role: "presentation" }));
const drawn = new Map();
let loaded = { rows: [], lanes: new Lanes(), next: null };
let selected = null;
let stale = true;

const xOf = (lane) => 20 + Math.min(lane, MOST_LANES) * LANE;
const lastWanted = () => Math.ceil((scroller.clientHeight - scroller.scrollTop) / ROW) + SPARE_ROWS;

function line(from, top, to, bottom) {
  const middle = (top + bottom) / 2;
  const d = `M${xOf(from)} ${top}C${xOf(from)} ${middle} ${xOf(to)} ${middle} ${xOf(to)} ${bottom}`;
  return svg("path", { d, class: from || to ? "" : "main" });
}

function rowNode({ branch, lane, pass, arrive, leaves }, index) {
  const width = xOf(Math.max(2, lane, ...pass, ...arrive)) + 14;
  const lines = [
    ...arrive.map((each) => line(lane, ROW / 2, each, ROW)),
    leaves !== null && line(leaves, 0, lane, ROW / 2),
    ...pass.map((each) => line(each, 0, each, ROW)),
  ].filter(Boolean);
  lines.sort((a, b) => a.classList.length - b.classList.length);
  const dot = svg("circle", { cx: xOf(lane), cy: ROW / 2, r: branch.size > 1 ? 5.5 : 4 });
  const facts = branch.head && [
    `Turn ${number(branch.turn)}`,
    branch.size > 1 ? counted(branch.size, "message") : speakerOf(branch),
  ];
  const blank = branch.head ? "…" : branch.parent ? "Deleted" : "The beginning";
  return el(
    `div.branch.${branch.on_path ? "on-path" : ""}`,
    {
      id: `branch-${branch.id}`,
      role: "option",
      "aria-selected": String(branch.id === selected),
      "aria-description": branch.on_path ? "In the story" : "On another branch",
      style: { bottom: `${index * ROW}px`, height: `${ROW}px` },
      onclick: () => open(branch),
    },
    svg("svg", { width, height: ROW, "aria-hidden": "true" }, lines, dot),
    el(
      "div",
      {},
      facts && el("small", {}, branch.name && el("bdi.tag", {}, branch.name), facts.join(" · ")),
      el(branch.head ? "p" : "small", { dir: "auto" }, branch.opening || blank),
    ),
  );
}

function draw() {
  const first = Math.max(0, Math.floor(-scroller.scrollTop / ROW) - SPARE_ROWS);
  const last = Math.min(loaded.rows.length, lastWanted());
  for (const [index, node] of drawn) {
    if (index < first || index >= last) drawn.delete(index), node.remove();
  }
  for (let index = first; index < last; index++) {
    if (!drawn.has(index)) drawn.set(index, sheet.appendChild(rowNode(loaded.rows[index], index)));
  }
}

function redraw() {
  sheet.style.height = `${loaded.rows.length * ROW}px`;
  sheet.replaceChildren();
  drawn.clear();
  draw();
}

const load = coalesced(() =>
  attempt(async () => {
    const short = (map) => map.next && map.rows.length < lastWanted() + PAGE / 2;
    if (!scroller.clientHeight || !(stale || short(loaded))) return;
    const map = stale ? { rows: [], lanes: new Lanes(), next: null } : loaded;
    stale = false;
    do {
      const limit = Math.min(1000, Math.max(PAGE, lastWanted() + PAGE / 2 - map.rows.length));
      const page = await story.get("/tree", { cursor: map.next, limit });
      map.rows.push(...page.branches.map((branch) => map.lanes.place(branch)));
      map.next = page.next;
    } while (short(map));
    loaded = map;
    redraw();
  }),
);

function select(id) {
  selected = id;
  scroller.setAttribute("aria-activedescendant", `branch-${id}`);
  for (const node of drawn.values()) node.ariaSelected = String(node.id === `branch-${id}`);
}

function open({ id, head, position, on_path }) {
  select(id);
  if (head) story.tell("browse", { id: head, position, on_path });
  else if (!position) story.tell("start");
}

function keyed(event) {
  const at = loaded.rows.findIndex(({ branch }) => branch.id === selected);
  if (event.key === "Enter" && at >= 0) return open(loaded.rows[at].branch);
  if (!(event.key in KEY_STEPS) || !loaded.rows.length) return;
  event.preventDefault();
  const index = Math.max(0, Math.min(loaded.rows.length - 1, at + KEY_STEPS[event.key]));
  const lowest = Math.max(-scroller.scrollTop, (index + 1) * ROW - scroller.clientHeight);
  scroller.scrollTop = -Math.min(lowest, index * ROW);
  select(loaded.rows[index].branch.id);
}

export function refresh() {
  stale = true;
  return load();
}

export function start() {
  const follow = () => (draw(), load());
  scroller.addEventListener("scroll", follow, { passive: true });
  scroller.addEventListener("keydown", keyed);
  new ResizeObserver(follow).observe(scroller);
  story.on("browse", ({ branch }) => branch && select(branch));
}
