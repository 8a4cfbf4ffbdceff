// Open the story, and keep every part of the page in step with it.

import { attempt, command, menu, toast } from "./answers.js";
import * as api from "./api.js";
import * as banners from "./banners.js";
import * as compare from "./compare.js";
import * as composer from "./composer.js";
import { byId, coalesced, el, iconButton } from "./dom.js";
import { follow } from "./live.js";
import * as lobby from "./lobby.js";
import * as map from "./map.js";
import * as memory from "./memory.js";
import { prose } from "./prose.js";
import * as reader from "./reader.js";
import * as shortcuts from "./shortcuts.js";
import { story } from "./story.js";
import * as usage from "./usage.js";

const EXPORTS = { md: "Markdown", docx: "Word", epub: "EPUB" };
const ON_A_BANNER = /^(decide|queued?|settle_mode)\|/;
const narrow = matchMedia("(max-width: 860px)");

/** On a phone one view fills the screen. On a wide one the story is always there, beside a panel. */
function view(name) {
  const state = byId("app").dataset;
  if (name === "story" && !narrow.matches) name = state.view === "story" ? "map" : state.view;
  state.view = name;
  for (const tab of byId("tabs").children) tab.ariaPressed = String(tab.dataset.view === name);
  for (const panel of byId("side").children) panel.hidden = panel.dataset.panel !== name;
  usage.refresh();
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.theme = dark ? "light" : "dark"));
}

function storyMenu(byLink) {
  menu("This story", [
    story.may("write_takes") && ["Write three takes to choose from", () => command("/takes 3")],
    ["Go to the beginning", () => story.tell("start")],
    ...Object.entries(EXPORTS).map(
      ([format, name]) => story.may("export") && [`Export as ${name}`, () => command(`/export ${format}`)],
    ),
    narrow.matches ? ["Light or dark", switchTheme] : ["Keys", shortcuts.list],
    !byLink && ["All stories", () => (location.hash = "")],
  ]);
}

function drawOverview() {
  const { title, person, role, mode, model } = story.overview;
  document.title = `${title || "Untitled"} · Forktale`;
  byId("title").textContent = title || "Untitled";
  const who = person.toLowerCase() === role ? person : `${person}, ${role}`;
  byId("subtitle").textContent = `${who} · ${mode} mode · ${model}`;
  byId("tabs").querySelector("[data-view=usage]").hidden = !["moderator", "owner"].includes(role);
  for (const part of [memory, composer, banners]) part.draw();
}

const refresh = coalesced(() =>
  attempt(async () => {
    const { topic } = story.overview;
    story.overview = await story.get("/overview");
    drawOverview();
    const text = topic === story.overview.topic ? reader.refresh() : reader.toEnd();
    await Promise.all([text, map.refresh(), compare.refresh(), usage.refresh()]);
  }),
);

function listen() {
  story.on("changed", refresh);
  story.on("shut", lobby.signIn);
  story.on("view", view);
  story.on("moved", () => (composer.draw(), banners.draw()));
  story.on("start", reader.toStart);
  story.on("end", reader.toEnd);
  for (const name of ["browse", "start"]) story.on(name, () => view("story"));
  story.on("done", ({ content }) => (byId("spoken").textContent = content.replace(/\|\|.+?\|\|/gs, "(spoiler)")));
  story.on("notice", (notice) => {
    const hasBanner = notice.buttons.some(({ action }) => ON_A_BANNER.test(action));
    if (!hasBanner) toast([prose(notice.prose), notice.note && el("p", {}, notice.note)], notice.buttons);
  });
  for (const tab of byId("tabs").children) tab.onclick = () => view(tab.dataset.view);
  byId("gauge").onclick = () => view("memory");
  narrow.onchange = () => view("story");
}

async function open() {
  const page = await api.get("");
  const asked = new URLSearchParams(location.hash.slice(1)).get("story");
  story.id = page.by_link ? page.sessions[0].session_id : asked && encodeURIComponent(asked);
  if (!story.id) return lobby.listStories(page);
  story.overview = await story.get("/overview");
  byId("app").hidden = false;
  byId("tools").append(
    iconButton("theme", "Light or dark", switchTheme),
    iconButton("more", "Story menu", () => storyMenu(page.by_link)),
  );
  view("story");
  listen();
  for (const part of [reader, map, composer, shortcuts]) part.start();
  drawOverview();
  await reader.toEnd();
  follow();
}

if (localStorage.getItem("theme")) document.documentElement.dataset.theme = localStorage.getItem("theme");
window.addEventListener("hashchange", () => location.reload());
api.takeKey();
if (api.hasKey()) open().catch((error) => lobby.signIn(error.message));
else lobby.signIn();
