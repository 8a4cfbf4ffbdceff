// What stands between the story and the input box: where the reader is, and what waits for them.

import { command, press } from "./answers.js";
import { compare, voteState } from "./compare.js";
import { button, byId, counted, el, iconButton, show } from "./dom.js";
import { awayFromEnd } from "./reader.js";
import { story } from "./story.js";

let connected = true;
let lastDrawn = "";

const banner = (text, ...buttons) => el("div.banner", {}, el("p", {}, text), el("div.row", {}, buttons));

export function draw() {
  const { through } = story;
  const { read_only, ballot, decision, may } = story.overview;
  const signature = JSON.stringify([through, read_only, ballot, decision, may, connected, awayFromEnd()]);
  if (signature === lastDrawn) return;
  lastDrawn = signature;
  const toEnd = () => story.tell("end");
  const candidates = (!through && ballot?.candidates) || [];
  show(
    byId("banners"),
    !through && awayFromEnd() && iconButton("down", "Go to the end", toEnd),
    !connected && banner("The connection is lost. Trying again…"),
    read_only && banner(read_only),
    decision &&
      banner(
        decision.approval ? ["Approve this?", el("code", { dir: "ltr" }, decision.text)] : decision.text,
        ...[decision.yes, decision.no].map(({ label, action }) => button(label, () => press(action))),
      ),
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
}

story.on("connected", (now) => {
  connected = now;
  draw();
});
