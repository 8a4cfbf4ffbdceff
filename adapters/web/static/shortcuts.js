// The keyboard.

import { dialog } from "./answers.js";
import { compare } from "./compare.js";
import { byId, el } from "./dom.js";
import { step } from "./passage.js";
import { firstInView, messageAt } from "./reader.js";
import { story } from "./story.js";

function move(sibling) {
  const current = document.activeElement.closest("article");
  (current ? current[sibling] : firstInView())?.focus();
}

function onTakes(act) {
  const message = messageAt(document.activeElement);
  if (message?.takes > 1) act(message);
}

function enter(view, id) {
  story.tell("view", view);
  byId(id).focus();
}

const KEYS = [
  ["j", "J", "Next message", () => move("nextElementSibling")],
  ["k", "K", "Previous message", () => move("previousElementSibling")],
  ["ArrowLeft", "←", "Read its previous take", () => onTakes((message) => step(message, -1))],
  ["ArrowRight", "→", "Read its next take", () => onTakes((message) => step(message, 1))],
  ["c", "C", "Compare its takes", () => onTakes(({ id }) => compare(id))],
  ["Home", "Home", "The beginning", () => story.tell("start")],
  ["End", "End", "The end of the group's story", () => story.tell("end")],
  ["m", "M", "The map: arrows move, Enter reads", () => enter("map", "map")],
  ["w", "W", "Write. Escape leaves the box", () => enter("story", "draft")],
  ["?", "?", "These keys", list],
];

export function list() {
  const rows = KEYS.map(([, shown, what]) => el("tr", {}, el("th", {}, what), el("td", {}, el("kbd", {}, shown))));
  dialog("Keys", el("table.figures", {}, el("tbody", {}, rows)), "menu");
}

export function start() {
  document.addEventListener("keydown", (event) => {
    const taken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
    const found = !taken && !event.target.closest("textarea, input, dialog") && KEYS.find(([key]) => key === event.key);
    if (!found) return;
    event.preventDefault();
    found.at(-1)();
  });
}
