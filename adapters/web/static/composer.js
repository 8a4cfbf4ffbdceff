// The input box. It takes messages and commands, and keeps its draft until the bot has stored it.

import { attempt, command } from "./answers.js";
import { byId, el, iconButton, show } from "./dom.js";
import { story } from "./story.js";

const MOST_HINTS = 7;
const COMMAND = /^\/[^\s/]/;

const [form, box, list] = ["composer", "draft", "hints"].map(byId);
const stop = iconButton("stop", "Stop", () => command("/stop"));
let commands = [];
let hints = [];
let chosen = 0;
let sending = false;

function write(text) {
  box.value = text;
  typed();
}

function typed() {
  try {
    if (box.value) localStorage.setItem(`draft ${story.id}`, box.value);
    else localStorage.removeItem(`draft ${story.id}`);
  } catch {
    // Too long to keep there. It is still in the box.
  }
  box.style.height = "auto";
  if (box.value) box.style.height = `${box.scrollHeight}px`;
  const start = box.value.toLowerCase();
  hints = start ? commands.filter(({ name }) => `/${name}`.startsWith(start)).slice(0, MOST_HINTS) : [];
  chosen = Math.max(0, hints.findIndex(({ name }) => `/${name}` === start));
  drawHints();
}

function drawHints() {
  const option = ({ name, usage, help }, index) =>
    el(
      "li",
      { id: `hint-${index}`, role: "option", "aria-selected": String(index === chosen), onclick: () => complete(name) },
      el("b", {}, usage),
      el("span", {}, help),
    );
  show(list, hints.map(option));
  list.hidden = !hints.length;
  box.setAttribute("aria-activedescendant", hints.length ? `hint-${chosen}` : "");
}

function complete(name) {
  write(`/${name} `);
  box.focus();
}

async function send() {
  const text = box.value;
  if (!text.trim() || sending) return;
  sending = true;
  const isCommand = COMMAND.test(text.trim());
  const taken = await (isCommand ? command(text.trim()) : attempt(() => story.post("/messages", { message: text })));
  sending = false;
  if (!taken) return;
  if (box.value.startsWith(text)) write(box.value.slice(text.length));
  if (!isCommand) story.tell("end");
}

function keyed(event) {
  if (event.isComposing) return;
  const hint = hints[chosen];
  // On a phone, Enter is the only way to a new line.
  const submits = event.key === "Enter" && !event.shiftKey && !matchMedia("(pointer: coarse)").matches;
  if (hint && ["ArrowUp", "ArrowDown"].includes(event.key)) {
    chosen = (chosen + (event.key === "ArrowUp" ? hints.length - 1 : 1)) % hints.length;
    drawHints();
  } else if (hint && ((event.key === "Tab" && !event.shiftKey) || (submits && `/${hint.name}` !== box.value))) {
    complete(hint.name);
  } else if (event.key === "Escape") {
    if (!hint) byId("reader").focus();
    hints = [];
    drawHints();
  } else if (submits) send();
  else return;
  event.preventDefault();
}

export function draw() {
  form.hidden = Boolean(story.through || story.overview.read_only);
  stop.hidden = !story.overview.busy;
}

export function start() {
  form.append(stop, iconButton("send", "Send", send));
  box.addEventListener("input", typed);
  box.addEventListener("keydown", keyed);
  write(localStorage.getItem(`draft ${story.id}`) ?? "");
  attempt(async () => (commands = await story.get("/commands")));
}
