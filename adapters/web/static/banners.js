// What stands between the story and the input box: where the reader is, and what waits for them.

import { command, press } from "./answers.js";
import { compare, voteState } from "./compare.js";
import { button, byId, counted, el, iconButton, show } from "./dom.js";
import { awayFromEnd } from "./reader.js";
import { story } from "./story.js";

let connected = true;
let lastDrawn = "";

const banner = (text, ...buttons) => el("div.banner", {}, el("p", {}, text), el("div.row", {}, buttons));

const buttonsFor = (offers) => offers.filter(Boolean).map(({ label, action }) => button(label, () => press(action)));

function queued({ waiting, paused, resume }) {
  const row = ({ author, text, steers, buttons }) =>
    el(
      "li",
      {},
      el("p", { title: text }, steers && el("span.tag", {}, "steering"), el("bdi", {}, author), el("bdi", {}, text)),
      buttonsFor(buttons),
    );
  const state = `${counted(waiting.length, "message")} queued.${paused ? ` Paused, as ${paused}.` : ""}`;
  return el("section.banner.queue", { "aria-label": "Queue" }, el("p", {}, state), buttonsFor([resume]), el("ol", {}, waiting.map(row)));
}

export function draw() {
  const { through } = story;
  const { read_only, ballot, decision, queue, offer, may } = story.overview;
  const signature = JSON.stringify([through, read_only, ballot, decision, queue, offer, may, connected, awayFromEnd()]);
  if (signature === lastDrawn) return;
  lastDrawn = signature;
  const toEnd = () => story.tell("end");
  const candidates = (!through && ballot?.candidates) || [];
  const focused = byId("banners").contains(document.activeElement);
  show(
    byId("banners"),
    !through && awayFromEnd() && iconButton("down", "Go to the end", toEnd),
    !connected && banner("The connection is lost. Trying again…"),
    read_only && banner(read_only),
    decision &&
      banner(
        decision.approval ? ["Approve this?", el("code", { dir: "ltr" }, decision.text)] : decision.text,
        ...buttonsFor([decision.yes, decision.no]),
      ),
    offer?.length > 0 && banner("Should this story use work mode, with its files and tools?", ...buttonsFor(offer)),
    queue && queued(queue),
    through &&
      banner(
        "You are browsing another branch. The story has not moved.",
        story.may("switch_branch") && button("Move the story here", () => command("goto", through), "main"),
        button("Back", toEnd),
      ),
    candidates.length > 0 &&
      banner(
        `${counted(candidates.length, "take")} to choose from. ${voteState(ballot)}`,
        button("Compare and vote", () => compare(candidates[0].message_id), "main"),
      ),
  );
  // Not to the button now in its place, where a second Enter could approve something unread.
  if (focused) byId("reader").focus({ preventScroll: true });
}

story.on("connected", (now) => {
  connected = now;
  draw();
});
