// A speaker's picture, or else their initial on a colour that stays theirs.

import { request } from "./api.js";
import { el } from "./dom.js";
import { story } from "./story.js";

const pictures = new Map();

export const speakerOf = ({ author }) => author || "Narrator";

export function hueOf(name) {
  return Array.from(name).reduce((hue, letter) => (hue * 47 + letter.codePointAt(0) * 13) % 360, 0);
}

async function download(character) {
  const blob = await (await request(`/${story.id}/avatars/${character}`)).blob();
  return blob.size ? URL.createObjectURL(blob) : null;
}

export function avatar(message) {
  const initial = message.author ? Array.from(message.author)[0].toUpperCase() : "¶";
  const node = el("span.avatar", { "aria-hidden": "true" }, initial);
  const { character } = message;
  if (character) {
    if (!pictures.has(character)) pictures.set(character, download(character).catch(() => null));
    pictures.get(character).then((src) => src && node.replaceChildren(el("img", { src, alt: "" })));
  }
  return node;
}
