// Takes side by side, with their differences and the vote on them.

import { attempt, command, dialog, press } from "./answers.js";
import { marks, shared, wordsOf } from "./diff.js";
import { button, coalesced, counted, el, show } from "./dom.js";
import { prose } from "./prose.js";
import { story } from "./story.js";

let comparing = null;

export function compare(id) {
  const toggle = el("input", { type: "checkbox", checked: true, onchange: () => draw() });
  const [status, columns] = [el("div.row"), el("div.takes")];
  const bar = el("div.row.spread", {}, el("label", {}, toggle, " Mark the words that differ"), status);
  const node = dialog("Takes side by side", [bar, columns], "wide");
  comparing = { id, node, toggle, status, columns, takes: [] };
  node.addEventListener("close", () => comparing?.node === node && (comparing = null));
  refresh();
}

export const refresh = coalesced(async () => {
  const asked = comparing;
  if (!asked) return;
  const found = await attempt(async () => (asked.takes = await story.get(`/messages/${asked.id}/takes`)));
  if (found) draw();
  else asked.node.close();
});

/** Each take against the one in the story, and that one against all the others. */
function differences(takes) {
  const base = Math.max(0, takes.findIndex((take) => take.on_path));
  const words = takes.map((take) => wordsOf(take.prose.text));
  const pairs = words.map((own, index) => (index === base ? [[], null] : shared(words[base], own)));
  const inAnother = new Set(pairs.flatMap(([inBase]) => [...inBase]));
  return words.map((own, index) => marks(own, pairs[index][1] ?? inAnother));
}

function draw() {
  if (!comparing) return;
  const { toggle, status, columns, takes } = comparing;
  const { ballot } = story.overview;
  const entryOf = (take) => ballot?.candidates.find((each) => each.message_id === take.id);
  const contested = takes.some(entryOf);
  // A vote numbers its own takes, and the chat shows those numbers.
  const rivals = contested ? takes.filter(entryOf) : takes;
  const settled = rivals.length > 1 && rivals.every((take) => take.status !== "streaming");
  const marked = toggle.checked && settled ? differences(rivals) : [];
  const focused = [...columns.querySelectorAll("button")].indexOf(document.activeElement);
  show(columns, rivals.map((take, index) => column(take, marked[index], entryOf(take))));
  columns.querySelectorAll("button")[focused]?.focus();
  const latest = [...document.querySelectorAll("#passages .assistant")].at(-1)?.dataset.id;
  const canVote = story.may("vote") && takes.some((take) => take.on_path && take.id === latest);
  show(status, contested ? voteState(ballot) : canVote && button("Put them to a vote", () => command("/vote")));
}

export function voteState({ voting, deadline }) {
  if (!deadline) return "The first vote opens the voting.";
  const closes = new Date(deadline * 1000).toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit" });
  return voting ? `Voting closes ${closes}.` : "Voting has closed.";
}

function column(take, marked, entry) {
  const { node } = comparing;
  const { ballot } = story.overview;
  const leaving = (act) => async () => (await act()) && node.close();
  const cast = entry && ballot.candidates.reduce((sum, each) => sum + each.votes, 0);
  const open = entry && story.may("vote") && (ballot.voting || !ballot.deadline);
  const vote = open && button(entry.chosen_by_me ? "✓ Your vote" : "Vote", () => press(entry.vote.action), "main");
  const choose = entry
    ? story.may("keep_take") && button("Keep", leaving(() => press(entry.keep.action)))
    : !take.on_path && story.may("switch_branch") && button("Use this take", leaving(() => command("goto", take.id)), "main");
  return el(
    `section.take.${take.on_path ? "on-path" : ""}`,
    { "data-id": take.id },
    el(
      "h3",
      {},
      `Take ${entry?.number ?? take.take}`,
      take.on_path && el("span.tag", {}, "in the story"),
      entry && el("span.votes", {}, counted(entry.votes, "vote")),
    ),
    entry && el("div.bar", {}, el("span", { style: { width: `${(100 * entry.votes) / (cast || 1)}%` } })),
    prose(story.live.get(take.id)?.prose ?? take.prose, marked),
    take.note && el("p.note", {}, take.note),
    el("div.row", {}, vote, choose, button("Read on", () => (node.close(), story.tell("browse", take)))),
  );
}

story.on("grew", (id) => {
  const text = comparing?.columns.querySelector(`[data-id="${id}"] .prose`);
  if (story.live.get(id).prose) text?.replaceWith(prose(story.live.get(id).prose));
});
