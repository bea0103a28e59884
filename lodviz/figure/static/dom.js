// Small helpers for the other modules.

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
export const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey;
export const reducesMotion = () => matchMedia("(prefers-reduced-motion: reduce)").matches;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * A new element. Strings among the children become text nodes, so they are never read as markup.
 * @returns {any}
 */
export function make(tag, attributes = {}, ...children) {
  const drawn = ["svg", "path", "g"].includes(tag);
  const element = document.createElementNS(`http://www.w3.org/${drawn ? "2000/svg" : "1999/xhtml"}`, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export function button(content, click, attributes = {}) {
  return make("button", { type: "button", click, ...attributes }, content);
}

export const span = (className, ...children) => make("span", { class: className }, ...children);
export const div = (className, ...children) => make("div", { class: className }, ...children);

export function iconButton(label, path, click) {
  const icon = make("svg", { viewBox: "0 0 16 16", class: "icon", "aria-hidden": "true" }, make("path", { d: path }));
  return button(icon, click, { class: "round", "aria-label": label, title: label });
}

export function addTo(map, key, value) {
  if (map.has(key)) map.get(key).push(value);
  else map.set(key, [value]);
}

/** Where a cell's tile is, measured from the top left of `origin`. */
export function place(cell, origin) {
  const box = (cell.firstElementChild ?? cell).getBoundingClientRect();
  const base = origin.getBoundingClientRect();
  const [left, top] = [box.left - base.left, box.top - base.top];
  return { left, top, width: box.width, height: box.height, x: left + box.width / 2, y: top + box.height / 2 };
}

/** How far an element is from the top of the screen when nothing is scrolled. */
export function unscrolledTop(element) {
  let { top } = element.getBoundingClientRect();
  for (let box = element; box; box = box.parentElement ?? box.getRootNode().host) top += box.scrollTop;
  return top;
}

/** The key "x[2,0]" gives ["x", [2, 0]]. A key that names no single cell gives null. */
export function cellOfKey(key) {
  const [, name, index] = key?.match(/^([^‖]+)\[(\d+(?:,\d+)*)\]$/) ?? [];
  return name ? [name, index.split(",").map(Number)] : null;
}

/** Keep an event from the page around us, which has its own uses for keys. */
export function consume(event) {
  event.preventDefault();
  event.stopPropagation();
}
