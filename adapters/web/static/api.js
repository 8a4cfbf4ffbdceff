// Calls to the API. Addresses are relative, so that the page also works under a path behind a proxy.

export class Refused extends Error {
  constructor(status, { detail, buttons = [] }) {
    super(detail);
    Object.assign(this, { status, buttons });
  }
}

/** Move a link's key out of the address, where it would be copied or bookmarked. It stays with this tab. */
export function takeKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  setKey(key);
  history.replaceState(null, "", location.pathname);
}

export const hasKey = () => Boolean(sessionStorage.getItem("key"));
export const setKey = (key) => sessionStorage.setItem("key", key.replace(/[^!-~]/g, "?")); // A header is ASCII.

export async function request(path, { body, headers, signal } = {}) {
  let response;
  try {
    response = await fetch(`api/sessions${path}`, {
      method: body ? "POST" : "GET",
      signal,
      body: body && JSON.stringify(body),
      headers: {
        Authorization: `Bearer ${sessionStorage.getItem("key")}`,
        "Content-Type": "application/json",
        ...headers,
      },
    });
  } catch {
    throw new Refused(0, { detail: "The bot cannot be reached. Check your connection and try again." });
  }
  if (response.ok) return response;
  const unreadable = { detail: `The server answered ${response.status}. Try again in a moment.` };
  throw new Refused(response.status, await response.json().catch(() => unreadable));
}

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return (await request(`${path}?${new URLSearchParams(given)}`)).json();
}

export async function post(path, body) {
  const response = await request(path, { body });
  return response.status === 204 ? null : response.json();
}
