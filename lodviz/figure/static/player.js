import { div, hasModifier, iconButton, make, place, reducesMotion, span } from "./dom.js";

const PLAY = "M4 2l10 6-10 6Z";
const PAUSE = "M3 2h4v12H3ZM9 2h4v12H9Z";
const PAGE_KEYS = { PageDown: 1, PageUp: -1 };
const USES_PAGE_KEYS =
  "textarea, select, canvas, [contenteditable], [role=listbox], [role=dialog], [aria-expanded=true]";
const LEAST_HEIGHT = 240;

/** The animation's controls. One place past the last frame is the complete picture, where it opens. */
export class Player {
  constructor(view) {
    this.view = view;
    this.frames = view.data.frames;
    this.at = this.frames.length;
    this.timer = null;
    this.toggle = iconButton("Play", PLAY, () => (this.timer ? this.pause() : this.play()));
    this.toggle.classList.add("play");
    const input = () => this.seek(Number(this.slider.value));
    this.slider = make("input", { type: "range", min: 0, max: this.at, "aria-label": "Step", input });
    this.count = span("count");
    this.caption = make("div", { class: "caption", "aria-live": "polite" });
    const previous = iconButton("Previous step", "M3 3h2v10H3ZM13 3v10L6 8Z", () => this.step(-1));
    const next = iconButton("Next step", "M11 3h2v10h-2ZM3 3v10l7-5Z", () => this.step(1));
    this.element = make("div", { class: "player", role: "group", "aria-label": "Step by step" });
    this.element.append(div("controls", previous, this.toggle, next, this.slider, this.count), this.caption);
    this.scroller = div("scroller");
    view.picture.element.replaceWith(this.scroller);
    this.scroller.append(view.picture.element);
    document.addEventListener("keydown", this.#clicker);
    this.#label();
  }

  /** A presenter's clicker sends PageDown and PageUp to whatever has the focus, so listen on the whole page. */
  #clicker = (event) => {
    if (!this.element.isConnected) return document.removeEventListener("keydown", this.#clicker);
    const modified = hasModifier(event) || event.shiftKey;
    if (!(event.key in PAGE_KEYS) || modified || event.defaultPrevented || !this.#inSight()) return;
    const [focused] = event.composedPath();
    const figure = focused.closest(".view:has(.player)");
    if (figure ? figure !== this.view.figure : focused.closest(USES_PAGE_KEYS)) return;
    event.preventDefault();
    this.step(PAGE_KEYS[event.key]);
  };

  #inSight() {
    const { top, bottom } = this.element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  get frame() {
    return this.frames[this.at];
  }

  /** The frame's own cells, with what the trace says they read and what has yet to be made. */
  scene() {
    const { graph } = this.view;
    const { makes, focus } = this.frame;
    const made = new Set(this.frames.slice(0, this.at + 1).flatMap((frame) => frame.makes));
    const later = this.frames.slice(this.at + 1).flatMap((frame) => frame.makes.filter((key) => !made.has(key)));
    const reads = makes.flatMap((key) => graph.reads(key));
    const links = makes.filter((key) => graph.copied(key)).map((key) => [graph.copied(key), key]);
    return {
      target: makes,
      focus: [...focus, ...reads, ...links.flat()],
      window: links.length ? focus : [...focus, ...reads],
      blocked: makes.flatMap((key) => graph.step(key).blocked ?? []),
      hidden: later,
      links,
      maxLinks: 24,
      dim: makes.length + focus.length + links.length > 0,
    };
  }

  step(by) {
    const places = this.frames.length + 1;
    this.seek((this.at + by + places) % places);
  }

  seek(at) {
    this.pause();
    this.#go(at);
  }

  #go(at) {
    const forward = at === (this.at + 1) % (this.frames.length + 1);
    this.at = at;
    this.#label();
    this.view.hovered = null;
    this.view.pin([]);
    this.view.picture.fly(forward && this.frame ? this.scene().links : []);
    this.#follow();
  }

  /** Bring what the frame makes into sight. Scrolling the page would take the buttons from under the
   * pointer, so a picture too tall for the screen scrolls by itself. */
  #follow() {
    const { scroller, view } = this;
    if (!this.#inSight()) return;
    // Controls that are stuck to the top of the screen stay there when the page scrolls back to them.
    const scrolled = view.figure.getBoundingClientRect().top;
    if (this.frame && scrolled < -1 && this.element.getBoundingClientRect().top > -1) {
      view.figure.scrollIntoView({ block: "start", behavior: "instant" });
    }
    const { top } = scroller.getBoundingClientRect();
    const room = Math.max(innerHeight - top - view.inspector.element.offsetHeight - 8, LEAST_HEIGHT);
    const short = scroller.classList.toggle("short", Boolean(this.frame) && view.picture.element.offsetHeight > room);
    scroller.style.maxHeight = short ? `${room}px` : "";
    const cell = short && view.picture.first(this.frame.makes.at(-1) ?? this.frame.focus[0]);
    if (!cell) return;
    const box = place(cell, scroller);
    const by = Math.min(box.top - 64, 0) || Math.max(box.top + box.height + 32 - room, 0);
    scroller.scrollBy({ top: by, behavior: reducesMotion() ? "instant" : "smooth" });
  }

  play() {
    this.#go(this.frame ? this.at + 1 : 0);
    if (!this.frame || !this.element.isConnected) return this.pause();
    // A frame stays long enough for its caption to be read.
    this.timer = setTimeout(() => this.play(), 1000 + 18 * this.frame.caption.length);
    this.#face("Pause", PAUSE);
  }

  pause() {
    clearTimeout(this.timer);
    this.timer = null;
    this.#face("Play", PLAY);
  }

  #face(label, path) {
    this.toggle.setAttribute("aria-label", label);
    this.toggle.title = label;
    this.toggle.querySelector("path").setAttribute("d", path);
  }

  restore(at) {
    this.at = Math.min(at, this.frames.length);
    this.#label();
  }

  #label() {
    const total = this.frames.length;
    this.slider.value = this.at;
    this.slider.setAttribute("aria-valuetext", this.frame ? `Step ${this.at + 1} of ${total}` : "The complete picture");
    this.count.textContent = this.frame ? `${this.at + 1} / ${total}` : "all";
    this.caption.textContent = this.frame?.caption ?? "Press play to watch it step by step.";
    this.caption.classList.toggle("hint", !this.frame);
  }
}
