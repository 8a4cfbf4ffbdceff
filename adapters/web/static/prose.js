// Draw the core's styled text.

import { el } from "./dom.js";
import { tableSpans } from "./tables.js";

const TAGS = {
  quote: "blockquote",
  pre: "pre",
  strike: "s",
  underline: "u",
  bold: "strong",
  italic: "em",
  code: "code",
  differs: "mark",
  table: "table",
  row: "tr",
  heading: "th",
  cell: "td",
  border: "span.border",
};

function wrapper([style, , , address]) {
  if (style === "link" && /^https?:\/\//i.test(address)) {
    return el("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer" });
  }
  if (style !== "spoiler") return el(TAGS[style] ?? "span");
  const spoiler = el("span.spoiler", { role: "button", tabindex: 0, "aria-label": "Spoiler" });
  const reveal = () => ["class", "role", "aria-label"].forEach((name) => spoiler.removeAttribute(name));
  spoiler.onclick = reveal;
  spoiler.onkeydown = (event) => event.key === "Enter" && reveal();
  return spoiler;
}

/** `marks` are further spans, which may cross the text's own. */
export function prose({ text, spans }, marks = []) {
  const letters = Array.from(text);
  const waiting = [...tableSpans(letters, spans), ...spans, ...marks].sort((a, b) => a[1] - b[1]);
  const cuts = [...new Set([0, letters.length, ...waiting.flatMap(([, start, end]) => [start, end])])];
  cuts.sort((a, b) => a - b);
  const root = el("div.prose", { dir: "auto" });
  const open = [];
  let active = [];
  let next = 0;
  cuts.slice(0, -1).forEach((start, index) => {
    active = active.filter(([, , end]) => end > start);
    while (waiting[next]?.[1] === start) active.push(waiting[next++]);
    active.sort((a, b) => (a[0] === "differs") - (b[0] === "differs"));
    const kept = open.findIndex(({ span }, depth) => span !== active[depth]);
    if (kept >= 0) open.length = kept;
    for (const span of active.slice(open.length)) {
      open.push({ span, node: (open.at(-1)?.node ?? root).appendChild(wrapper(span)) });
    }
    const piece = letters.slice(start, cuts[index + 1]).join("");
    const paragraphs = active.some(([style]) => style === "pre") ? [piece] : piece.split(/\n{2,}/);
    for (const [count, words] of paragraphs.entries()) {
      (open.at(-1)?.node ?? root).append(...(count ? [el("span.gap"), words] : [words]));
    }
  });
  return root;
}
