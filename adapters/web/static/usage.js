// For moderators: what the story's server or group has used.

import { attempt } from "./answers.js";
import { byId, coalesced, counted, el, show } from "./dom.js";
import { story } from "./story.js";

const DAYS = 30;
const MOST_ROWS = 6;

const panel = byId("usage");
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const dollars = (cost) => `$${cost.toFixed(cost < 1 ? 3 : 2)}`;
const tokens = (spent) => spent.input_tokens + spent.output_tokens;
const sum = (rows, of) => rows.reduce((total, row) => total + (of(row) ?? 0), 0);
const figures = (spent) => [`${brief(tokens(spent))} tokens`, spent.cost && dollars(spent.cost)].filter(Boolean).join(" · ");

function totals(days) {
  const cached = sum(days, (day) => day.cache_read_tokens) / (sum(days, (day) => day.input_tokens) || 1);
  const priced = days.some((day) => day.cost !== null);
  const tiles = {
    Cost: priced ? dollars(sum(days, (day) => day.cost)) : "Unknown",
    Requests: brief(sum(days, (day) => day.calls)),
    Tokens: brief(sum(days, tokens)),
    "Input from cache": `${Math.round(100 * cached)}%`,
  };
  const tile = ([name, value]) => el("p", {}, el("small", {}, name), el("b", {}, value));
  return el("div.totals", {}, Object.entries(tiles).map(tile));
}

function columns(days) {
  const most = Math.max(1, ...days.map(tokens));
  const dateOf = (index) => new Date(Date.now() - (DAYS - 1 - index) * 86_400_000).toISOString().slice(0, 10);
  const bars = Array.from({ length: DAYS }, (_, index) => {
    const day = days.find(({ name }) => name === dateOf(index));
    if (!day) return el("span");
    const title = `${day.name}: ${figures(day)}, ${counted(day.calls, "request")}`;
    return el("span", { role: "img", title, style: { height: `max(2px, ${(100 * tokens(day)) / most}%)` } });
  });
  return [
    el("h2", {}, "By day"),
    el("p.note", {}, `The busiest took ${brief(most)} tokens.`),
    el("div.columns", {}, bars),
    el("div.row.spread", {}, el("small", {}, dateOf(0)), el("small", {}, "Today")),
  ];
}

function shares(title, rows) {
  const ranked = rows.toSorted((a, b) => tokens(b) - tokens(a)).slice(0, MOST_ROWS);
  const share = (spent) =>
    el(
      "div.share",
      {},
      el("div.row.spread", {}, el("bdi", {}, spent.name || "Unnamed"), el("small", {}, figures(spent))),
      el("div.bar", {}, el("span", { style: { width: `${(100 * tokens(spent)) / (tokens(ranked[0]) || 1)}%` } })),
    );
  return [el("h2", {}, title), ...ranked.map(share)];
}

export const refresh = coalesced(() =>
  attempt(async () => {
    if (panel.hidden) return;
    const { days, people, models, actions } = await story.get("/usage", { days: DAYS });
    const heading = [el("h2", {}, `The last ${DAYS} days`), el("p.note", {}, "Across this server or group.")];
    if (!days.length) return show(panel, heading, el("p", {}, "No model has been called."));
    const parts = [shares("By person", people), shares("By model", models), shares("By action", actions)];
    show(panel, heading, totals(days), columns(days), ...parts);
  }),
);
