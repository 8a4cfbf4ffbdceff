// Give commands, and show what comes back: a line, a page of text, a form or a file.

import { Refused } from "./api.js";
import { button, byId, el, iconButton } from "./dom.js";
import { prose } from "./prose.js";
import { story } from "./story.js";

const TOAST_SECONDS = 7;
const MOST_TOASTS = 2;
const LONGEST_TOAST = 200;

export function dialog(title, content, kind = "") {
  const close = iconButton("close", "Close", () => node.close());
  const node = el(
    `dialog.${kind}`,
    { "aria-label": title, onclose: () => node.remove() },
    el("header", {}, el("h2", {}, title), close),
    el("div.content", { tabindex: -1, autofocus: !kind.includes("form") }, content),
  );
  if (!kind.includes("form")) node.onclick = (event) => event.target === node && node.close();
  document.body.append(node);
  node.showModal();
  return node;
}

function offers(buttons, dismiss) {
  const pressing = (action) => () => (dismiss(), press(action));
  return buttons.length > 0 && el("div.row", {}, buttons.map((each) => button(each.label, pressing(each.action))));
}

export function toast(content, buttons = [], kind = "") {
  const dismiss = () => node.remove();
  const words = el("div", {}, content, offers(buttons, dismiss));
  const node = el(`div.toast.${kind}`, {}, words, iconButton("close", "Dismiss", dismiss));
  // All that is outside an open dialog is dimmed and out of reach.
  const home = [...document.querySelectorAll("dialog[open]")].at(-1) ?? byId("toasts");
  [...home.querySelectorAll(".toast")].slice(0, 1 - MOST_TOASTS).forEach((old) => old.remove());
  home.append(node);
  if (!buttons.length) setTimeout(dismiss, TOAST_SECONDS * 1000);
}

/** Whether the work went through. If not, the reason is shown. */
export async function attempt(work) {
  try {
    await work();
    return true;
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    if (error.status === 401) story.tell("shut", error.message);
    else toast(error.message, error.buttons, "refused");
    return false;
  }
}

export const command = (line, message_id) =>
  attempt(async () => present(await story.post("/commands", { command: line, message_id }), line));

export const press = (action, text) => attempt(async () => present(await story.post("/presses", { action, text })));

function present(answer, line = "") {
  if (answer.file) save(answer.file);
  if (answer.form) return ask(answer.form);
  if (!answer.text) return;
  if (answer.text.length < LONGEST_TOAST && !answer.text.includes("\n")) {
    return toast(prose(answer.prose), answer.buttons);
  }
  const content = [prose(answer.prose), offers(answer.buttons, () => node.close())];
  const node = dialog(line.split(/\s/)[0] || "Answer", content);
}

function ask({ title, text, action }) {
  const box = el("textarea", { rows: 12, "aria-label": title, autofocus: true, dir: "auto" }, text);
  const submit = async () => (await press(action, box.value)) && node.close();
  box.onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit();
  const controls = el("div.row", {}, button("Save", submit, "main"), button("Cancel", () => node.close()));
  const node = dialog(title, [box, controls], "form");
}

function save({ name, base64 }) {
  const href = URL.createObjectURL(new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))]));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function menu(title, entries) {
  const items = entries.filter(Boolean).map(([label, act]) => button(label, () => (node.close(), act())));
  const node = dialog(title, items, "menu");
}
