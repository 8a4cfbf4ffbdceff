// Build elements. Text only ever becomes a text node, so nothing in a story can turn into markup.

const ICONS = {
  previous: "M14 6l-6 6 6 6",
  next: "M10 6l6 6-6 6",
  again: "M20 12a8 8 0 1 1-2.6-5.9M20 4v5h-5",
  compare: "M4 5h6v14H4zM14 5h6v14h-6z",
  more: "M5 12h.8M11.6 12h.8M18.2 12h.8",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  close: "M6 6l12 12M18 6L6 18",
  theme: "M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5z",
  down: "M12 5v14M6 13l6 6 6-6",
};

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") for (const [key, each] of Object.entries(value)) node.style.setProperty(key, each);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** `tag` may have classes, as in "p.note". Children that are false or empty are left out. */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes.filter(Boolean));
  return fill(node, attributes, children);
}

export function svg(name, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

export function show(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
}

export function button(label, onclick, kind = "") {
  return el(`button.button.${kind}`, { type: "button", onclick }, label);
}

export function iconButton(name, label, onclick) {
  const picture = svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
  return el(`button.icon.${name}`, { type: "button", title: label, "aria-label": label, onclick }, picture);
}

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Make `work` run one at a time, and once more if it was asked for meanwhile. */
export function coalesced(work) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    return (running ??= (async () => {
      try {
        while (again) {
          again = false;
          await work();
        }
      } finally {
        running = null;
      }
    })());
  };
}
