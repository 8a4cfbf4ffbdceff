// The story's text. Only a stretch around the reader's place is kept, however long the story is.

import { attempt } from "./answers.js";
import { byId, el } from "./dom.js";
import { grow, passage } from "./passage.js";
import { story } from "./story.js";

const PAGE = 40;
const MOST_KEPT = 160;
const NEAR_EDGE = 1500;

const scroller = byId("reader");
const list = byId("passages");
const nothing = el("p.empty", {}, "The page is blank. Write the first line below.");
const drawn = new Map();
let shown = { messages: [], earlier: false, later: false };
let stuckToEnd = true;
let lastTop = 0;
let queue = Promise.resolve();
let extending = false;

/** Each load builds on what the one before it drew. */
const inOrder = (load) => (queue = queue.then(() => attempt(load)).catch(reportError));
const read = (query) => story.get("/messages", { through: story.through, limit: PAGE, ...query });
const topOf = (id) => drawn.get(id)?.node.getBoundingClientRect().top;

export const messageAt = (node) => drawn.get(node.closest("article")?.dataset.id)?.message;
export const awayFromEnd = () => !stuckToEnd;

export function firstInView() {
  const edge = scroller.getBoundingClientRect().top;
  return [...list.querySelectorAll("article")].find((node) => node.getBoundingClientRect().bottom > edge + 40);
}

function nodeFor(message) {
  const known = drawn.get(message.id);
  const signature = JSON.stringify([message, story.overview.may]);
  if (known?.signature === signature) return known.node;
  const node = passage(message);
  const hadFocus = known?.node.contains(document.activeElement);
  known?.node.replaceWith(node);
  if (hadFocus) node.focus({ preventScroll: true });
  drawn.set(message.id, { message, signature, node });
  return node;
}

function draw(next) {
  const anchor = firstInView()?.dataset.id;
  const before = topOf(anchor);
  shown = next;
  const nodes = shown.messages.length ? shown.messages.map(nodeFor) : [nothing];
  const wanted = new Set(nodes);
  for (const node of [...list.children]) if (!wanted.has(node)) node.remove();
  for (const [id, { node }] of drawn) if (!wanted.has(node)) drawn.delete(id);
  nodes.forEach((node, index) => list.children[index] === node || list.insertBefore(node, list.children[index]));
  // By hand, because Safari does not keep the reader's place by itself.
  if (stuckToEnd) moveTo(scroller.scrollHeight);
  else if (drawn.has(anchor)) moveTo(scroller.scrollTop + topOf(anchor) - before);
  story.tell("moved");
}

function moveTo(top) {
  if (Math.abs(top - scroller.scrollTop) >= 1) scroller.scrollTop = top;
  lastTop = scroller.scrollTop;
}

function scrolled() {
  if (!scroller.clientHeight) return;
  const below = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  const was = stuckToEnd;
  if (below < 8 && !shown.later && !story.through) stuckToEnd = true;
  else if (scroller.scrollTop < lastTop) stuckToEnd = false;
  lastTop = scroller.scrollTop;
  if (was !== stuckToEnd) story.tell("moved");
  const backwards = shown.earlier && scroller.scrollTop < NEAR_EDGE;
  if (extending || !(backwards || (shown.later && below < NEAR_EDGE))) return;
  extending = true;
  inOrder(() => extend(backwards)).then((done) => {
    extending = false;
    if (done) scrolled();
  });
}

async function extend(backwards) {
  const { messages, earlier, later } = shown;
  if (!messages.length) return draw(await read({}));
  const page = await read(backwards ? { before: messages[0].position } : { after: messages.at(-1).position });
  const all = backwards ? [...page.messages, ...messages] : [...messages, ...page.messages];
  const over = all.length > MOST_KEPT;
  if (backwards) draw({ messages: all.slice(0, MOST_KEPT), earlier: page.earlier, later: later || over });
  else draw({ messages: all.slice(-MOST_KEPT), earlier: earlier || over, later: page.later });
}

async function loadEnd() {
  story.through = null;
  stuckToEnd = true;
  draw(await read({}));
}

export const toEnd = () => inOrder(loadEnd);

export const toStart = () =>
  inOrder(async () => {
    stuckToEnd = false;
    draw(await read({ after: 0 }));
    moveTo(0);
  });

/** Read again what is on show, after the story has changed. */
export const refresh = () =>
  inOrder(async () => {
    if (story.through) {
      const browsed = await story.get(`/messages/${story.through}`).catch((error) => {
        if (error.status !== 404) throw error;
      });
      if (!browsed) return loadEnd();
      if (browsed.on_path) story.through = null;
    }
    const count = shown.messages.length;
    if (stuckToEnd || !count) return draw(await read({}));
    const limit = shown.later ? count : Math.min(count + PAGE, 200);
    const page = await read({ after: shown.messages[0].position - 1, limit });
    draw(page.messages.length ? page : await read({}));
    scrolled();
  });

function browse({ id, position, on_path, inPlaceOf }) {
  inOrder(async () => {
    story.through = on_path ? null : id;
    const [before, after] = await Promise.all([read({ before: position }), read({ after: position - 1 })]);
    const place = topOf(inPlaceOf) ?? scroller.getBoundingClientRect().top + scroller.clientHeight / 4;
    stuckToEnd = false;
    draw({ messages: [...before.messages, ...after.messages], earlier: before.earlier, later: after.later });
    const node = drawn.get(id)?.node;
    if (!node) return;
    moveTo(scroller.scrollTop + topOf(id) - place);
    if (document.activeElement !== byId("map")) node.focus({ preventScroll: true });
    node.animate({ backgroundColor: ["var(--glow)", "transparent"] }, 1400);
    scrolled();
  });
}

export function start() {
  scroller.addEventListener("scroll", scrolled, { passive: true });
  const keepToEnd = new ResizeObserver(() => stuckToEnd && moveTo(scroller.scrollHeight));
  keepToEnd.observe(scroller);
  keepToEnd.observe(list);
  story.on("browse", browse);
  story.on("grew", (id) => drawn.has(id) && grow(drawn.get(id).node, drawn.get(id).message));
}
