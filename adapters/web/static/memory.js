// What the model reads: the context bar, its breakdown, and the summary.

import { command, press } from "./answers.js";
import { button, byId, el, number, show } from "./dom.js";
import { prose } from "./prose.js";
import { story } from "./story.js";

const ROUGH = "A rough summary, which stands in until the model has written one.";
let lastDrawn = "";

const tint = (index) => ({ "background-color": `var(--series-${index % 8})` });

function bar({ used, limit, parts }) {
  const share = (size) => `${(100 * size) / Math.max(limit, used)}%`;
  const pieces = Object.values(parts).map((size, index) => el("span", { style: { width: share(size), ...tint(index) } }));
  return el("span.bar", {}, pieces);
}

function breakdown({ parts }) {
  const rows = Object.entries(parts).map(([name, size], index) => {
    const label = el("th", { scope: "row" }, el("i.swatch", { style: tint(index) }), name);
    return el(`tr.${size ? "" : "unused"}`, {}, label, el("td", {}, number(size)));
  });
  return el("table.figures", {}, el("tbody", {}, rows));
}

function summarySection({ summary }) {
  const compact = story.may("compact") && button("Compact now", () => command("/compact"));
  if (!summary) return [el("p.note", {}, "None yet: the model still reads the whole story."), el("div.row", {}, compact)];
  const reach = `The model reads this in place of the story up to turn ${number(summary.turn)}.`;
  return [
    el("p.note", {}, reach, summary.state === "mechanical" && ` ${ROUGH}`),
    el("div.summary", {}, prose(summary.prose)),
    el("div.row", {}, summary.edit && button("Edit the summary", () => press(summary.edit.action), "main"), compact),
  ];
}

export function draw() {
  const { context, summary, may } = story.overview;
  const signature = JSON.stringify([context, summary, may]);
  if (signature === lastDrawn) return;
  lastDrawn = signature;
  const figures = `${number(context.used)} of ${number(context.limit)} tokens`;
  show(byId("gauge"), el("small", {}, `Context ${Math.round((100 * context.used) / context.limit)}%`), bar(context));
  byId("gauge").title = figures;
  show(
    byId("memory"),
    el("h2", {}, "Context"),
    el("p.note", {}, `The next prompt holds ${figures}.`),
    bar(context),
    breakdown(context),
    el("h2", {}, "Summary"),
    summarySection(story.overview),
  );
}
