import { ARROWS, cellOfKey, consume, hasModifier } from "./dom.js";
import { Graph } from "./graph.js";
import { Inspector } from "./inspector.js";
import { Lanes } from "./lanes.js";
import { Picture } from "./picture.js";
import { Player } from "./player.js";

// An element near the foot of the screen crosses one of these thresholds whenever it moves.
const ANY_MOVE = { threshold: Array.from({ length: 41 }, (_, at) => at / 40), rootMargin: "0px 0px -120px" };
const FOCUSABLE = ["data-cell", "data-boundary", "data-map", "data-tool", "aria-label"];

/** One picture from Python, with its listeners. Its state is the hovered cell, the pinned path and the animation's place. */
export class View {
  constructor(stage, data, before) {
    const figure = stage.element.querySelector(".view");
    this.stage = stage;
    this.data = data;
    this.figure = figure;
    this.graph = new Graph(data.steps);
    this.hovered = null;
    this.path = [];
    this.opener = null; // the cell that was clicked to pin the path
    this.clicked = before?.clicked; // its key, for a second click, which may find that the picture has moved
    this.movedUnderPointer = false; // then the cell under it was not pointed at
    const drawn = figure.querySelector(".stage");
    this.picture = drawn.querySelector(".lanes") ? new Lanes(drawn, this, before?.picture) : new Picture(drawn);
    this.inspector = new Inspector(this);
    this.player = data.frames.length ? new Player(this) : null;
    if (this.player) figure.prepend(this.player.element);
    figure.append(this.inspector.element);
    for (const panel of figure.querySelectorAll(".panel"))
      panel.querySelector("[data-cell], [data-slot]")?.setAttribute("tabindex", 0);
    this.resizes = new ResizeObserver(() => this.paint());
    // What the page draws above the figure may come later, and push it down.
    this.moves = new IntersectionObserver(() => this.picture.fit(), ANY_MOVE);
    this.#listen();
    if (before) this.picture.markChanges(before.picture);
    if (before?.player?.frame) this.player?.restore(before.player.at);
  }

  /** Pin a cell if it is drawn. `reveal` scrolls to it. */
  open(key, reveal = false) {
    const found = this.picture.has(key);
    this.opener = null;
    this.path = [];
    this.pin(found ? [key] : []);
    if (reveal && found) this.#reveal(this.picture.first(key));
  }

  /** Scroll until the cell is in sight, above the box of arithmetic. */
  #reveal(cell) {
    const { top } = cell.getBoundingClientRect();
    cell.style.scrollMarginBottom = `${this.inspector.element.offsetHeight + 8}px`;
    cell.scrollIntoView({ block: "nearest" });
    // Scrolling slides some other cell under the pointer, which must not be taken as pointed at.
    this.movedUnderPointer ||= top !== cell.getBoundingClientRect().top;
  }

  /** A selector that finds what has the focus again in the next picture. */
  focused() {
    const element = this.figure.querySelector(":focus");
    const name = FOCUSABLE.find((each) => element?.hasAttribute(each));
    if (name) return `[${name}="${CSS.escape(element.getAttribute(name))}"]`;
    return this.figure.matches(":focus-within") && ".view";
  }

  focus(selector) {
    const found = [...this.figure.querySelectorAll(selector)].find((each) => each.getClientRects().length);
    (found?.dataset.cell ? this.#makeTabStop(found) : (found ?? this.figure)).focus({ preventScroll: true });
  }

  #listen() {
    const { element } = this.picture;
    const { figure, stage } = this;
    const cellOf = (event) => event.target.closest("[data-cell]");
    const hover = (cell) => {
      const key = cell && !cell.classList.contains("hidden") ? cell.dataset.cell : null;
      if (key === this.hovered) return;
      this.hovered = key;
      this.paint();
    };
    element.addEventListener("pointerover", (event) => {
      if (!this.player?.timer && !this.movedUnderPointer) hover(cellOf(event));
    });
    element.addEventListener("pointermove", (event) => {
      if (this.movedUnderPointer) hover(cellOf(event));
      this.movedUnderPointer = false;
    });
    figure.addEventListener("focusin", (event) => {
      const [cell, boundary] = [cellOf(event), event.target.dataset.boundary];
      if (cell) hover(this.#makeTabStop(cell));
      if (cell || boundary) this.inspector.showTools(boundary);
    });
    for (const leaving of ["pointerleave", "focusout"]) element.addEventListener(leaving, () => hover(null));
    figure.addEventListener("click", (event) => {
      const [cell, seq] = [cellOf(event), event.target.closest("[data-seq]")?.dataset.seq];
      if (event.detail === 2 && this.clicked && stage.editor.open(this.clicked)) return;
      this.clicked = cell?.dataset.cell;
      if (cell) this.#choose(cell);
      else if (seq) stage.chooser.choose(Number(seq));
    });
    element.addEventListener("scroll", () => this.paint(), true);
    figure.tabIndex = -1;
    figure.addEventListener("keydown", (event) => {
      if (!hasModifier(event) && this.#press(event, cellOf(event))) consume(event);
    });
    this.resizes.observe(element);
    this.moves.observe(element);
  }

  /** Acts on a key and says whether it meant anything. */
  #press({ key, target }, cell) {
    if (key === "Escape" && this.path.length) this.close();
    else if (cell && key in ARROWS) this.#makeTabStop(this.picture.neighbour(cell, ARROWS[key])).focus();
    else if (cell && (key === "Enter" || key === " ")) {
      this.#choose(cell);
      // The operands are then one Tab away, and Escape comes back to the cell.
      if (this.path.length) this.inspector.pinned.focus({ preventScroll: true });
    } else if (key.length === 1 || key === "F2") {
      const edited = cell?.dataset.cell ?? (target === this.inspector.pinned && this.path[0]);
      return this.stage.editor.open(edited, key === "F2" ? undefined : key);
    } else if (this.player && ARROWS[key]?.[0] && !target.matches("[data-boundary], [data-map]")) {
      this.player.step(ARROWS[key][0]);
      // Stepping closes the arithmetic; the focus must not go with it.
      if (!this.figure.matches(":focus-within")) this.figure.focus({ preventScroll: true });
    } else return false;
    return true;
  }

  /** Make this cell its panel's one stop for Tab. */
  #makeTabStop(cell) {
    cell.closest(".panel").querySelector('[data-cell][tabindex="0"]')?.setAttribute("tabindex", -1);
    cell.setAttribute("tabindex", 0);
    return cell;
  }

  #choose(cell) {
    if (cell.classList.contains("hidden")) return;
    const key = cell.dataset.cell;
    const closes = this.path.length === 1 && this.path[0] === key;
    this.player?.pause();
    this.#makeTabStop(cell).focus({ preventScroll: true });
    this.opener = cell;
    this.stage.pinned(closes ? null : key);
    this.pin(closes ? [] : [key]);
    if (cell.getBoundingClientRect().bottom > this.inspector.element.getBoundingClientRect().top) this.#reveal(cell);
  }

  pin(path) {
    if (!path.length && this.path.length) this.stage.pinned(null);
    this.path = path;
    this.inspector.showPinned();
    this.paint();
  }

  /** Ask Python for a picture that has this cell, with its arithmetic. */
  fetch(key) {
    if (key !== this.stage.point) this.stage.act({ point: cellOfKey(key), continues: true });
  }

  close() {
    const opener = this.opener ?? this.picture.first(this.path[0]);
    this.#makeTabStop(opener).focus({ preventScroll: true });
    this.hovered = null;
    this.pin([]);
  }

  #spotlight(key) {
    const { graph, picture } = this;
    // An intermediate that is not drawn is shown through the last drawn cell on the way to it.
    const target = picture.has(key) ? key : this.path.findLast((earlier) => picture.has(earlier));
    const [read, fed] = [graph.step(key).related ?? graph.reads(key), picture.has(key) ? graph.feeds(key) : []];
    const links = read.length ? read.map((source) => [source, target]) : fed.map((reader) => [target, reader]);
    const blocked = graph.blocked(key);
    // Among a block's threads, arrows would be lost and dimming would hide which are wasted.
    if (graph.step(key).labelled) return { target: [target], read, fed };
    return { target: [target], read, fed, blocked, links, maxLinks: 8, dim: links.length > 0 };
  }

  paint() {
    const animation = this.player?.frame ? this.player.scene() : {};
    const key = this.hovered ?? this.path.at(-1);
    this.picture.show(key ? { ...this.#spotlight(key), hidden: animation.hidden } : animation);
    const previewed = this.hovered ?? animation.target?.find((made) => this.graph.step(made).parts);
    this.inspector.preview(previewed === this.path.at(-1) || (this.path.length && !this.hovered) ? null : previewed);
  }

  stop() {
    this.player?.pause();
    this.resizes.disconnect();
    this.moves.disconnect();
  }
}
