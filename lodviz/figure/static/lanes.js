import { ARROWS, addTo, button, cellOfKey, clamp, div, make, reducesMotion, unscrolledTop } from "./dom.js";
import { Picture } from "./picture.js";

const LEAST_ZOOM = 0.78;
const MOST_ZOOM = 1.8;
const UNTRACED = "is not traced in this picture.";

/**
 * The picture of an unrolled network. Under the lanes is one sheet: the key, the inside of a cell, or the
 * weights. A step's `at` names the tile in a lane that stands for it, and "cell N" says what is in cell N.
 */
export class Lanes extends Picture {
  constructor(element, view, before) {
    super(element);
    this.view = view;
    this.about = view.data.steps.network ?? {};
    const rows = (name) => [...element.querySelectorAll(`.row:has(.${name})`)];
    this.lanes = element.querySelector(".lanes");
    this.inside = element.querySelector(".inside");
    this.sheets = { key: rows("key"), inside: rows("inside"), weights: rows("weights") };
    this.slots = [...element.querySelectorAll("[data-slot]")];
    this.#emptySlots();
    this.wires = new Map();
    for (const wire of element.querySelectorAll("[data-with]")) addTo(this.wires, wire.dataset.with, wire);
    this.open = null; // the place of the cell whose inside is shown
    this.unit = 0;
    this.weights = Boolean(this.about.oneWeight);
    this.followed = null;
    if (this.inside) this.#addControls();
    const { width, height } = this.lanes.ownerSVGElement.viewBox.baseVal;
    this.size = { width, height };
    this.opens = Boolean(before?.open || before?.asked); // a cell that was open stays open in the next picture
  }

  #step(key) {
    return this.view.data.steps[key] ?? {};
  }

  #emptySlots() {
    for (const slot of this.slots) {
      const others = (this.cells.get(slot.dataset.cell) ?? []).filter((cell) => cell !== slot);
      if (others.length) this.cells.set(slot.dataset.cell, others);
      else this.cells.delete(slot.dataset.cell);
      delete slot.dataset.cell;
    }
  }

  /** Buttons beside the key, and lists and a button in the corner of the open cell. */
  #addControls() {
    const { view, about, sheets } = this;
    const tool = (words, click, label = words) => button(words, click, { "aria-label": label, title: label });
    const turns = Object.entries(about.turns).map(([words, point]) => tool(`${words} steps`, () => this.#ask(point)));
    const key = sheets.key[0].firstElementChild.appendChild(div(turns.length ? "tools own-line" : "tools", ...turns));
    const toggleWeights = () => {
      if (!sheets.weights.length) view.stage.act({ point: about.firstWeight });
      this.weights = !this.weights;
      view.paint();
    };
    if (about.firstWeight && !about.oneWeight) this.toggle = key.appendChild(tool("weights", toggleWeights));

    const inside = sheets.inside[0].firstElementChild.appendChild(div("tools of-cell"));
    const picker = (name, count, slot) => {
      const options = Array.from({ length: count }, (_, at) => make("option", { value: at }, `${name} ${at}`));
      const change = (event) => this.#turnTo(slot, event.target.value);
      const keydown = (event) => event.key in ARROWS && event.stopPropagation(); // the list uses these keys
      return inside.appendChild(make("select", { "aria-label": `Which ${name}`, change, keydown }, ...options));
    };
    if (about.units > 1) this.units = picker("unit", about.units, about.state);
    if (about.columns) this.columns = picker("column", about.columns, "x");
    inside.append(tool("×", () => this.#shut(), "Close the cell"));
    sheets.inside[0].addEventListener("keydown", ({ key }) => key === "Escape" && !view.path.length && this.#shut());
  }

  /** Point at another column of one of the open cell's vectors. */
  #turnTo(slot, col) {
    const [name, row, start, stop] = this.#step(`cell ${this.open}`).slots[slot];
    this.view.opener = null;
    if (col >= start && col < stop) this.view.pin([`${name}[${row},${col}]`]);
    else this.view.fetch(`${name}[${row},${col}]`);
  }

  #shut() {
    this.lanes.querySelector(`.state[data-place="${this.open}"]`)?.focus({ preventScroll: true });
    this.open = null;
    this.view.pin([]);
  }

  #ask(point) {
    this.asked = true;
    this.view.stage.act({ point });
  }

  has(key) {
    return super.has(key) || "at" in this.#step(key);
  }

  first(key) {
    return super.first(key) ?? super.first(this.#step(key).at);
  }

  all(keys = []) {
    return super.all([...new Set(keys.flatMap((key) => [key, this.#step(key).at]))]);
  }

  /** Fill the slots with the numbers of one cell. */
  #fill(place) {
    const { title, slots } = this.#step(`cell ${place}`);
    this.inside.querySelector(".title").textContent = title;
    this.#emptySlots();
    for (const slot of this.slots) {
      const [name, row, start, stop] = slots[slot.dataset.slot];
      const col = slot.dataset.col ?? clamp(this.unit, start, stop - 1);
      const key = `${name}[${row === null ? "" : `${row},`}${col}]`;
      const { face, value } = this.#step(key);
      const [words, colour, opacity] = face;
      const [tile, text] = slot.children;
      slot.dataset.cell = key;
      slot.setAttribute("aria-label", `${key} = ${value}`);
      tile.setAttribute("fill", colour);
      tile.setAttribute("fill-opacity", opacity);
      text.textContent = words;
      text.setAttribute("font-size", Math.min(15, (tile.width.baseVal.value - 3) / (0.58 * words.length)));
      addTo(this.cells, key, slot);
    }
    if (this.units) this.units.value = this.unit;
    if (this.columns) this.columns.value = slots.x[2];
  }

  /** Open the cell that holds a number which was just pinned, and fetch its arithmetic if that is not here. */
  #follow(key) {
    const { view } = this;
    const tile = this.first(key);
    const stays = this.inside?.contains(view.opener) || view.path.length > 1;
    if (!tile) return this.#fetch(key);
    if (!(stays && this.open !== null && this.slots.some((slot) => slot.dataset.cell === key))) {
      const place = tile.dataset.place;
      // A link to a number that a lane shows leaves the cell shut, so that the lanes stay large.
      const inSight = tile.dataset.cell === key && /\d/.test(tile.textContent) && !tile.dataset.slot;
      const wanted = !inSight || this.opens || this.open !== null || (view.opener && view.path.length === 1);
      this.open = wanted && this.#step(`cell ${place}`).slots ? place : null;
      this.opens = false;
      this.asked ||= Boolean(wanted && place) && this.open === null; // a cell of another lane opens once Python has drawn it
      const [, name, col] = key.match(/^(.*)\[(?:\d+,)?(\d+)\]$/) ?? [];
      if (col && (this.about.kind === "simple" || !["x", "grad_x"].includes(name))) this.unit = Number(col);
      if (this.open !== null) this.#fill(this.open);
      if (tile.closest(".weights")) this.weights = true;
    }
    this.#fetch(key);
  }

  /** If a number's arithmetic is missing, say so, and ask Python for it. The size of a vector leads to its first column. */
  #fetch(key) {
    const { view } = this;
    const step = view.graph.step(key);
    const [, name, index] = key.match(/([\w.]+)\[([\d,]+)\]/) ?? [];
    const explained = step.parts || view.data.inputs.includes(name) || (step.why && step.why !== UNTRACED);
    if (!name || !view.data.traced || explained) return;
    view.graph.steps.set(key, { ...step, why: UNTRACED });
    view.inspector.showPinned();
    view.fetch(cellOfKey(key) ? key : `${name}[${index},0]`);
  }

  /** Decide what is open, from the pinned number or else the animation's frame. */
  #arrange() {
    const { path, player, figure } = this.view;
    const cause = path.length ? path : (player?.frame ?? null);
    if (cause !== this.followed) {
      const fromInside = this.inside?.contains(figure.getRootNode().activeElement) && !player?.frame;
      this.followed = cause;
      if (path.length) this.#follow(path.at(-1));
      else if (!fromInside) this.open = cause?.opens?.toString() ?? null;
      if (!path.length && this.open !== null) this.#fill(this.open);
    }
    const summing = this.first(player?.frame?.makes[0])?.closest(".weights");
    const open = this.open !== null;
    if (!open) this.#emptySlots();
    const shown = { key: !open, inside: open, weights: !open && (this.weights || Boolean(summing)) };
    for (const [name, rows] of Object.entries(this.sheets))
      for (const row of rows) row.classList.toggle("shut", !shown[name]);
    this.toggle?.setAttribute("aria-expanded", shown.weights);
    for (const frame of this.lanes.querySelectorAll("[data-frame]"))
      frame.classList.toggle("opened", frame.dataset.frame === this.open);
    this.lanes.classList.toggle("unsorted", Boolean(player?.frame?.unsorted));
    this.fit();
  }

  /** Make the picture as large as the screen has room for. If that is too small, the lanes keep only their states. */
  fit() {
    const { element, view } = this;
    const top = unscrolledTop(element);
    const open = this.open !== null;
    // A caption or a sum that takes another line is no reason to move everything.
    const situation = [open, view.path.length > 0, Math.round(top / 48), innerHeight].join();
    if (situation === this.fitted) return;
    if (open) view.movedUnderPointer = true; // what slides under a still pointer has not been pointed at
    this.fitted = situation;

    const { width, height } = this.size;
    const { inside, key, weights } = this.sheets;
    const sheets = open ? inside : key.concat(this.about.oneWeight ? weights : []);
    const below = sheets.reduce((sum, row) => sum + row.querySelector("svg").viewBox.baseVal.height, 0);
    const room = top > 0.6 * innerHeight ? Infinity : innerHeight - top - view.inspector.element.offsetHeight - 20;
    const slim = this.lanes.classList.toggle("slim", open && room / (height + below) < LEAST_ZOOM);
    const kept = slim ? Number(this.lanes.dataset.slimHeight) : height;
    this.lanes.ownerSVGElement.setAttribute("viewBox", `0 0 ${width} ${kept}`);
    this.lanes.ownerSVGElement.setAttribute("height", kept);
    const zoom = clamp(room / (kept + below), LEAST_ZOOM, MOST_ZOOM);
    element.style.setProperty("--fit", `${Math.floor(zoom * width)}px`);
  }

  show(scene) {
    const { path } = this.view;
    this.#arrange();
    if (path !== this.view.path) return; // the pin was dropped, and that has been painted
    const withArrows = (state) => {
      // A tile is blank until its own number is made, whatever else it stands for.
      const tiles = state === "hidden" ? super.all(scene[state]) : this.all(scene[state]);
      return [...tiles, ...tiles.flatMap((tile) => this.wires.get(tile.dataset.cell) ?? [])];
    };
    // Numbers stay easy to read while one is pinned; only the animation fades the rest.
    this.light(withArrows, scene.dim && scene.focus);
  }

  /** Each arrow that the frame makes grows from its tail. */
  fly() {
    if (reducesMotion()) return;
    for (const wire of this.lanes.querySelectorAll("[data-with].target")) {
      const [shaft, head] = wire.children;
      const length = shaft.getTotalLength();
      shaft.animate({ strokeDasharray: [`0 ${length}`, `${length} ${length}`] }, { duration: 450, easing: "ease-out" });
      head.animate({ opacity: [0, 0, 1] }, 450);
    }
  }
}
