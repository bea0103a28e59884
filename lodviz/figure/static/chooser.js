import { iconButton, make } from "./dom.js";

/** The bar above the picture: which sequence is shown, and sliders for a window that no overview moves. */
export class Chooser {
  #seq = null;
  #count = 0;
  #sliders = new Map();

  constructor(stage) {
    this.stage = stage;
    const field = (label, placeholder, change) =>
      make("input", {
        type: "text",
        "aria-label": label,
        placeholder,
        change,
        keydown: (event) => event.stopPropagation(),
      });
    this.number = field("Sequence number", "all", () => stage.act({ typed: this.number.value }));
    this.id = field("Sequence id", "Find an id", () => {
      stage.act({ id: this.id.value });
      this.id.value = "";
    });
    this.chip = make("b", { class: "tag" });
    this.range = make("span");
    this.about = make("span");
    this.all = make("button", { type: "button", click: () => this.choose(null) }, "Show all");
    // The last sequence is followed by the first, so both buttons always work.
    const previous = iconButton("Previous sequence", "M11 2v12L4 8Z", () =>
      this.choose((this.#seq || this.#count) - 1, -1),
    );
    const next = iconButton("Next sequence", "M5 2v12l7-6Z", () =>
      this.choose(((this.#seq ?? -1) + 1) % this.#count, 1),
    );
    this.sequences = make("div", {}, previous, this.number, next, this.id, this.range, this.chip, this.about, this.all);
    this.element = make("div", { class: "chooser" });
  }

  /** `direction` is 1 or -1 for a step. Python then sends the picture of the following step ahead. */
  choose(seq, direction = 0) {
    if (!this.#count) return;
    this.#seq = seq;
    this.stage.act({ seq, direction });
  }

  show({ chooser, sliders = [] }) {
    if (!this.element.isConnected) this.stage.element.prepend(this.element);
    this.#count = chooser?.count ?? 0;
    if (!chooser) this.sequences.remove();
    else this.#showSequence(chooser);
    for (const [name, label] of this.#sliders) if (!sliders.some((slider) => slider.name === name)) label.remove();
    for (const slider of sliders) this.#showSlider(slider);
  }

  #showSequence({ seq, count, label, colour, ink, about, ids, whole }) {
    if (!this.sequences.isConnected) this.element.prepend(this.sequences);
    if (seq !== this.#seq || !this.number.matches(":focus")) this.number.value = seq ?? "";
    this.#seq = seq;
    this.range.textContent = `of 0 to ${(count - 1).toLocaleString("en")}`;
    this.chip.textContent = label;
    this.chip.style.cssText = `background:${colour};color:${ink}`;
    this.about.textContent = about;
    [this.chip.hidden, this.id.hidden, this.all.hidden] = [seq === null, !ids, seq === null || !whole];
  }

  #showSlider({ name, label, value, last }) {
    if (!this.#sliders.has(name)) {
      let continues = false;
      const input = ({ target }) => {
        this.stage.act({ window: { [name]: Number(target.value) }, continues });
        continues = true;
      };
      this.#sliders.set(
        name,
        make("label", {}, label, make("input", { type: "range", input, change: () => (continues = false) })),
      );
    }
    const slider = this.#sliders.get(name);
    Object.assign(slider.lastChild, { max: last, value });
    if (!slider.isConnected) this.element.append(slider);
  }
}
