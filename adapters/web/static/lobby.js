// Before a story is open: signing in with the token, and the list of stories.

import * as api from "./api.js";
import { button, byId, el, show } from "./dom.js";

function frame(...content) {
  byId("app").hidden = true;
  byId("lobby").hidden = false;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  show(byId("lobby"), el("img", { src: "static/icon.svg", alt: "", width: 48 }), el("h1", {}, "Forktale"), ...content);
}

export function signIn(problem) {
  const token = el("input", { type: "password", required: true, "aria-label": "Token", placeholder: "Token" });
  const onsubmit = (event) => {
    event.preventDefault();
    api.setKey(token.value.trim());
    location.reload();
  };
  frame(
    problem
      ? el("p.problem", { role: "alert" }, problem)
      : el("p", {}, "Send /web in your group's chat for a link to its story."),
    el("p.note", {}, "If you run this bot, its token opens every story."),
    el("form.row", { onsubmit }, token, el("button.button.main", {}, "Sign in")),
  );
}

export function listStories(page) {
  const stories = el("ul.stories");
  const failed = (error) => signIn(error.message);
  const create = async () => (location.hash = `story=${(await api.post("", {})).session_id}`);
  const more = button("Earlier stories", () => api.get("", { before: page.next }).then(add, failed));
  function add(next) {
    page = next;
    more.hidden = !page.next;
    for (const { session_id, title, channel, active_at } of page.sessions) {
      const when = new Date(active_at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
      const facts = el("small", {}, `${channel.split(":")[0]} · ${when}`);
      stories.append(el("li", {}, el("a", { href: `#story=${session_id}` }, el("bdi", {}, title || "Untitled"), facts)));
    }
  }
  add(page);
  frame(button("Start a story", () => create().catch(failed), "main"), stories, more);
}
