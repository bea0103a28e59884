import { addTo, div, make, place, reducesMotion, unscrolledTop } from "./dom.js";

const FLIGHT_MS = 750;
const LEAST_SCALE = 0.8; // as in grid.css
const BOX_EMS = 8; // the height of the box under the picture, with a sum in it
const STATES = ["target", "read", "fed", "blocked", "focus", "hidden"];

/** The drawn panels, and the lights, links, windows and flying cells laid over them. */
export class Picture {
  constructor(element) {
    this.element = element;
    this.cells = new Map();
    for (const cell of element.querySelectorAll("[data-cell]")) {
      addTo(this.cells, cell.dataset.cell, cell);
      cell.tabIndex = -1;
    }
    this.lines = make("g");
    this.crosses = make("g");
    this.flights = make("g");
    element.append(make("svg", { class: "overlay", "aria-hidden": "true" }, this.lines, this.crosses, this.flights));
    this.windows = new Map();
    this.lit = [];
  }

  has(key) {
    return this.cells.has(key);
  }

  first(key) {
    return this.cells.get(key)?.[0];
  }

  all(keys = []) {
    return keys.flatMap((key) => this.cells.get(key) ?? []);
  }

  /** Limit the picture's height, if it can then share the screen with the box of arithmetic under it. */
  fit() {
    const { element } = this;
    const style = getComputedStyle(element);
    const room = innerHeight - unscrolledTop(element) - BOX_EMS * parseFloat(style.fontSize);
    const fits = room >= LEAST_SCALE * Number(style.getPropertyValue("--height"));
    const holder = element.closest(".lodviz"); // so that the next picture starts at this size
    if (fits) holder.style.setProperty("--room", `${room}px`);
    else holder.style.removeProperty("--room");
  }

  /** Flash the cells whose numbers differ from those of the picture before. */
  markChanges(before) {
    const value = (cell) => cell.getAttribute("aria-label").split(" (")[0];
    for (const [key, cells] of this.cells) {
      const [old] = before.cells.get(key) ?? [];
      if (old && value(old) !== value(cells[0])) for (const cell of cells) cell.classList.add("changed");
    }
  }

  /** Give each of STATES, as a class, to the elements that `find` returns for it. `dim` fades the others. */
  light(find, dim) {
    for (const each of this.lit) each.classList.remove(...STATES);
    this.lit = STATES.flatMap((state) => {
      const found = find(state);
      for (const each of found) each.classList.add(state);
      return found;
    });
    this.element.classList.toggle("spotlit", Boolean(dim));
  }

  /** `scene` has a list of keys for any of STATES, `window` as keys, and `links` as pairs of
   * keys, which are left out if they would be more than `maxLinks` lines. */
  show(scene) {
    this.light((state) => this.all(scene[state]), scene.dim);
    const links = this.#measure(scene.links ?? [], scene.maxLinks);
    const crosses = this.all(scene.blocked).map((cell) => this.#cross(place(cell, this.element)));
    if (links.length) this.#keepLinksBehind();
    this.lines.replaceChildren(...links.map((ends) => this.#link(...ends)));
    this.crosses.replaceChildren(...crosses);
    this.#frame(this.all(scene.window));
  }

  /** One link for each pair of rows, so that a wide row does not become a bundle. */
  #measure(pairs, most) {
    const best = new Map();
    const panels = [...this.element.querySelectorAll(".panel")];
    for (const pair of pairs.filter((keys) => keys.every((key) => this.has(key)))) {
      const cells = pair.map((key) => this.first(key));
      const rows = cells.map((cell) => `${panels.indexOf(cell.closest(".panel"))} ${cell.dataset.row}`).join();
      if (!best.has(rows)) best.set(rows, cells);
    }
    return best.size > most ? [] : [...best.values()].map((cells) => cells.map((cell) => this.#row(cell)));
  }

  #row(cell) {
    const row = cell.parentElement.querySelectorAll(`[data-row="${cell.dataset.row}"]`);
    const [first, last] = [row[0], row[row.length - 1]].map((end) => place(end, this.element));
    return { x: (first.x + last.x) / 2, y: first.y, width: last.left + last.width - first.left };
  }

  /** Cells are translucent, so links pass behind them by way of a hole for each cell and label. */
  #keepLinksBehind() {
    const base = this.element.getBoundingClientRect();
    const holes = [...this.element.querySelectorAll("[data-cell] > rect, .chip")].map((tile) => {
      const { left, top, width, height } = tile.getBoundingClientRect();
      return `M${left - base.left} ${top - base.top}h${width}v${height}h${-width}Z`;
    });
    this.lines.style.clipPath = `path(evenodd, "M0 0H${base.width}V${base.height}H0Z${holes.join("")}") view-box`;
  }

  #link(from, to) {
    const beside = Math.abs(to.x - from.x) > (from.width + to.width) / 2 + 12;
    const leave = beside ? Math.sign(to.x - from.x) : 1;
    // Cells in one column are joined by a loop on their right.
    const arrive = beside ? -leave : 1;
    const [x1, x2] = [from.x + (leave * from.width) / 2, to.x + (arrive * (to.width + 4)) / 2];
    const bend = beside ? Math.max(Math.abs(x2 - x1) / 2, 20) : 30;
    const curve = `M${x1} ${from.y}C${x1 + leave * bend} ${from.y} ${x2 + arrive * bend} ${to.y} ${x2 + arrive * 6} ${to.y}`;
    const head = make("path", { class: "head", d: `M${x2} ${to.y}l${arrive * 9} -5v10Z` });
    return make("g", { class: "link" }, make("path", { d: curve }), head);
  }

  #cross({ left, top, width, height }) {
    const d = `M${left + 2} ${top + height - 2}l${width - 4} ${4 - height}`;
    return make("path", { class: "cross", d });
  }

  /** A frame around the cells read in each panel, when they fill a rectangle. CSS slides it along. */
  #frame(cells) {
    const inPanel = new Map([...this.windows.keys()].map((panel) => [panel, []]));
    for (const cell of new Set(cells)) addTo(inPanel, cell.closest(".panel"), place(cell, this.element));
    for (const [panel, boxes] of inPanel) {
      if (!this.windows.has(panel)) this.windows.set(panel, this.element.appendChild(div("window")));
      const frame = this.windows.get(panel);
      const [left, top] = ["left", "top"].map((side) => Math.min(...boxes.map((box) => box[side])) - 4);
      const width = Math.max(...boxes.map((box) => box.left + box.width)) + 4 - left;
      const height = Math.max(...boxes.map((box) => box.top + box.height)) + 4 - top;
      const covered = boxes.reduce((area, box) => area + (box.width + 2) * (box.height + 2), 0);
      frame.hidden = !boxes.length || covered < 0.85 * (width - 6) * (height - 6);
      if (!frame.hidden) frame.style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px`;
    }
  }

  /** Send a copy of each pair's second cell from the first one's place to its own. */
  fly(pairs) {
    for (const flight of this.element.getAnimations({ subtree: true })) if (flight.id === "flight") flight.finish();
    if (reducesMotion()) return;
    for (const pair of pairs.filter((keys) => keys.every((key) => this.has(key)))) {
      const [source, cell] = pair.map((key) => this.first(key));
      const [from, to] = [place(source, this.element), place(cell, this.element)];
      const scale = cell.getScreenCTM().a;
      const backing = cell.firstElementChild.cloneNode();
      backing.setAttribute("class", "backing");
      const copy = make("g", { class: "flying" }, backing, ...cell.cloneNode(true).children);
      const at = (box) => ({ transform: `translate(${box.left - scale}px, ${box.top - scale}px) scale(${scale})` });
      const timing = { id: "flight", duration: FLIGHT_MS, easing: "cubic-bezier(.5,0,.2,1)" };
      this.flights.append(copy);
      copy.animate([at(from), at(to)], { ...timing, fill: "both" }).onfinish = () => copy.remove();
      cell.animate([{ opacity: 0.12 }, { opacity: 0.12 }], timing);
    }
  }

  /** The nearest cell of the same panel in a direction. Going by the picture suits every layout. */
  neighbour(cell, [across, down]) {
    const from = place(cell, this.element);
    let [best, least] = [cell, Infinity];
    for (const other of cell.closest(".panel").querySelectorAll("[data-cell]")) {
      const to = place(other, this.element);
      const ahead = (to.x - from.x) * across + (to.y - from.y) * down;
      const aside = Math.abs((to.x - from.x) * down + (to.y - from.y) * across);
      if (ahead > 2 && ahead + 20 * aside < least) [best, least] = [other, ahead + 20 * aside];
    }
    return best;
  }
}
