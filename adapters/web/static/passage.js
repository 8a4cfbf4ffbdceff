// One message in the reader, with its controls.

import { attempt, command, menu } from "./answers.js";
import { avatar, hueOf, speakerOf } from "./avatars.js";
import { compare } from "./compare.js";
import { button, el, iconButton, number } from "./dom.js";
import { prose } from "./prose.js";
import { story } from "./story.js";

const KINDS = { prose: "own prose", roll: "dice", hidden: "left out of prompts" };
const unfolded = new Set();

export function passage(message) {
  const streaming = message.status === "streaming";
  const node = el(
    `article.passage.${message.role}.${message.kind && `is-${message.kind}`}`,
    {
      "data-id": message.id,
      "aria-label": `${speakerOf(message)}, turn ${message.turn}`,
      "aria-busy": streaming && "true",
      tabindex: -1,
      style: message.author ? { "--hue": hueOf(message.author) } : {},
    },
    avatar(message),
    el(
      "header",
      {},
      el("bdi.speaker", {}, speakerOf(message)),
      KINDS[message.kind] && el("span.tag", {}, KINDS[message.kind]),
      el("span.turn", {}, `Turn ${number(message.turn)}`),
      controls(message),
    ),
    message.has_reasoning && reasoning(message),
    message.tools.length > 0 && el("p.note", {}, `Used ${[...new Set(message.tools)].join(", ")}`),
    prose(message.prose),
    message.cut && button("Read all of it", (event) => readAll(message, node, event.target)),
    message.files.length > 0 && el("p.note", {}, message.files.map((name) => el("span.tag", {}, name))),
    message.note && el(`p.note.${message.status}`, {}, message.note),
    message.takes > 1 && stepper(message),
  );
  if (streaming) grow(node, message);
  return node;
}

/** Bring a reply that is being written up to what has streamed in. */
export function grow(node, message) {
  const live = story.live.get(message.id);
  if (live?.prose) node.querySelector(":scope > .prose").replaceWith(prose(live.prose));
  if (!live?.thoughts) return;
  if (!node.querySelector("details")) node.querySelector("header").after(reasoning(message));
  node.querySelector("details p").textContent = live.thoughts;
}

function reasoning({ id, status }) {
  const text = el("p", { dir: "auto" });
  const fold = el("details", { open: unfolded.has(id) }, el("summary", {}, "Reasoning"), text);
  fold.ontoggle = () => {
    unfolded[fold.open ? "add" : "delete"](id);
    if (!fold.open || (status === "streaming" && story.live.has(id))) return;
    attempt(async () => (text.textContent = (await story.get(`/messages/${id}`)).reasoning));
  };
  return fold;
}

function readAll({ id }, node, pressed) {
  attempt(async () => {
    node.querySelector(":scope > .prose").replaceWith(prose((await story.get(`/messages/${id}`)).prose));
    pressed.remove();
  });
}

/** Read the take before or after this one. The group's story stays where it is. */
export function step(message, by) {
  return attempt(async () => {
    const takes = await story.get(`/messages/${message.id}/takes`);
    const at = takes.findIndex((take) => take.id === message.id);
    story.tell("browse", { ...takes.at((at + by) % takes.length), inPlaceOf: message.id });
  });
}

function stepper(message) {
  return el(
    "footer",
    {},
    iconButton("previous", "Previous take", () => step(message, -1)),
    el("span.count", {}, `${message.take} / ${message.takes}`),
    iconButton("next", "Next take", () => step(message, 1)),
    button("Compare", () => compare(message.id), "quiet"),
  );
}

function controls(message) {
  if (!message.on_path || story.overview.read_only || message.status === "streaming") return null;
  const reply = message.role === "assistant";
  const give = (line) => () => command(line, message.id);
  const offer = (action, label, line) => story.may(action) && [label, give(line)];
  const entries = () => [
    reply && offer("continue", "Continue it", "/continue"),
    reply && offer("reply_below", "Reply again below", "/below"),
    (reply || message.mine) && offer(reply ? "edit_reply" : "edit_own", "Edit", "/edit"),
    message.mine && offer("resend", "Edit and resend", "/resend"),
    message.tools.length > 0 && ["Steps", give("steps")],
    offer("pin", "Pin", "/pin"),
    offer("fork", "Fork from here", "/fork"),
    offer(reply ? "delete_reply" : message.mine ? "delete_own" : "delete_others", "Delete", "/delete"),
  ];
  return el(
    "span.controls",
    {},
    reply && story.may("regenerate") && iconButton("again", "Regenerate", give("/regen")),
    iconButton("more", "More", () => menu(`${speakerOf(message)}, turn ${number(message.turn)}`, entries())),
  );
}
