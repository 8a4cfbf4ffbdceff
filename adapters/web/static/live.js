// Follow the story's events. An EventSource cannot send the key in a header, nor say why it failed.

import { request } from "./api.js";
import { story } from "./story.js";

const LONGEST_WAIT = 10_000;

export async function follow() {
  let lastId = "";
  for (let wait = 250; ; wait = Math.min(wait * 2, LONGEST_WAIT)) {
    // A browser opens only six connections to a server, so a tab in the background gives its own up.
    while (document.hidden) await new Promise((resolve) => (document.onvisibilitychange = resolve));
    const leaving = new AbortController();
    document.onvisibilitychange = () => leaving.abort();
    try {
      const options = { headers: { "Last-Event-ID": lastId }, signal: leaving.signal };
      const response = await request(`/${story.id}/chat?styled=true`, options);
      story.tell("connected", true);
      for await (const line of lines(response.body)) {
        wait = 250;
        if (line.startsWith("id: ")) lastId = line.slice(4);
        if (line.startsWith("data: ")) hear(JSON.parse(line.slice(6)));
      }
    } catch (error) {
      if ([401, 403, 404].includes(error.status)) return story.tell("shut", error.message);
      if (leaving.signal.aborted) continue;
      story.tell("connected", false);
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

async function* lines(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const whole = (rest + piece.value).split("\n");
    rest = whole.pop();
    yield* whole;
  }
}

function hear(event) {
  const id = event.message_id;
  if (event.type === "chunk" || event.type === "thinking") {
    const live = story.live.get(id) ?? { thoughts: "" };
    if (event.type === "chunk") live.prose = event.prose;
    else live.thoughts += event.content;
    story.live.set(id, live);
    story.tell("grew", id);
  } else {
    story.live.delete(id);
    story.tell(event.type, event);
  }
}
