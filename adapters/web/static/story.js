// The open story, and the events by which the parts of the page hear of each other.

import * as api from "./api.js";

const events = new EventTarget();

export const story = {
  id: null,
  overview: null,
  /** The message whose branch is being browsed, or null while reading the group's own. */
  through: null,
  /** By message id, what has streamed in of the replies being written. */
  live: new Map(),

  get: (path, query) => api.get(`/${story.id}${path}`, query),
  post: (path, body) => api.post(`/${story.id}${path}`, body),
  may: (action) => story.overview.may.includes(action),
  on: (name, listener) => events.addEventListener(name, (event) => listener(event.detail)),
  tell: (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail })),
};
