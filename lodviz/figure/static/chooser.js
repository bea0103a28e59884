import { button, div, iconButton, make } from "./dom.js";

const SLIDERS = { first_row: "First row shown", first_col: "First column shown", first_step: "First step shown" };

function field(label, placeholder, change) {
  const keydown = (event) => event.stopPropagation();
  return make("input", { type: "text", "aria-label": label, placeholder, change, keydown });
}

function slider(stage, name) {
  let continues = false;
  const input = ({ target }) => {
    stage.act({ window: { [name]: Number(target.value) }, continues });
    continues = true;
  };
  return make("label", {}, SLIDERS[name], make("input", { type: "range", input, change: () => (continues = false) }));
}

/** The bar above the picture: which sequence is shown, and sliders for a window that no overview moves. */
export class Chooser {
  #seq = null;
  #count = 0;

  constructor(stage) {
    this.stage = stage;
    this.number = field("Sequence number", "all", () => stage.act({ typed: this.number.value }));
    this.id = field("Sequence id", "Find an id", () => {
      stage.act({ id: this.id.value });
      this.id.value = "";
    });
    this.chip = make("b", { class: "tag" });
    this.range = make("span");
    this.about = make("span");
    this.all = button("Show all", () => this.choose(null));
    // The last sequence is followed by the first, so both buttons always work.
    const back = () => this.choose((this.#seq || this.#count) - 1, -1);
    const forward = () => this.choose(((this.#seq ?? -1) + 1) % this.#count, 1);
    const previous = iconButton("Previous sequence", "M11 2v12L4 8Z", back);
    const next = iconButton("Next sequence", "M5 2v12l7-6Z", forward);
    this.sequences = make("div", {}, previous, this.number, next, this.id, this.range, this.chip, this.about, this.all);
    this.sliders = new Map(Object.keys(SLIDERS).map((name) => [name, slider(stage, name)]));
    this.element = div("chooser");
    stage.element.prepend(this.element);
  }

  /** `direction` is 1 or -1 for a step. Python then sends the picture of the following step ahead. */
  choose(seq, direction = 0) {
    if (!this.#count) return;
    this.#seq = seq;
    this.stage.act({ seq, direction });
  }

  /** `sliders` has the `value` and `max` of each slider that is needed. */
  show({ chooser, sliders = {} }) {
    this.#count = chooser?.count ?? 0;
    if (!chooser) this.sequences.remove();
    else this.#showSequence(chooser);
    for (const [name, label] of this.sliders) {
      Object.assign(label.lastChild, sliders[name]);
      if (!sliders[name]) label.remove();
      else if (!label.parentNode) this.element.append(label);
    }
  }

  #showSequence({ seq, count, label, colour, ink, about, ids, whole }) {
    if (!this.sequences.parentNode) this.element.prepend(this.sequences);
    if (seq !== this.#seq || !this.number.matches(":focus")) this.number.value = seq ?? "";
    this.#seq = seq;
    this.range.textContent = `of 0 to ${(count - 1).toLocaleString("en")}`;
    this.chip.textContent = label;
    this.chip.style.cssText = `background:${colour};color:${ink}`;
    this.about.textContent = about;
    [this.chip.hidden, this.id.hidden, this.all.hidden] = [seq === null, !ids, seq === null || !whole];
  }
}
