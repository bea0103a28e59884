import { cellOfKey, clamp, consume, make, place } from "./dom.js";

const LEAST_WIDTH = 72;

/** The field that lies over a cell while its number is typed, and the reason why an action was refused. */
export class Editor {
  #key = null; // of the cell being edited
  #unchanged = ""; // text that there is no need to send

  constructor(stage) {
    this.stage = stage;
    this.field = make("input", { class: "editor", autocomplete: "off", autocapitalize: "off", enterkeyhint: "done" });
    this.field.onkeydown = (event) => this.#press(event);
    this.field.onblur = () => this.#close(true);
    this.field.oninput = () => this.clearMessage();
    this.message = make("div", { class: "refusal", role: "alert", click: () => this.clearMessage() });
  }

  /** Start editing, if this cell can be edited. `typed` replaces its number. */
  open(key, typed) {
    const { stage, field } = this;
    const cell = stage.view.picture.first(key);
    if (cell?.dataset.cell !== key || !stage.tools(key).includes("edit")) return false;
    this.#close(true);
    const [, value] = cell.getAttribute("aria-label").match(/ = (\S+)/);
    this.#key = key;
    this.#unchanged = typed ? "" : value.replace("−", "-").replaceAll(",", "");
    field.value = typed ?? this.#unchanged;
    field.setAttribute("aria-label", `New value of ${key}`);
    stage.element.append(field);
    this.follow();
    field.focus({ preventScroll: true });
    if (!typed) field.select();
    return true;
  }

  /** Stay over the cell, wherever a new picture has it. */
  follow() {
    const cell = this.stage.view.picture.first(this.#key);
    if (!this.#key || !cell) return;
    const { x, top, width, height } = place(cell, this.stage.element);
    const wide = Math.max(width, LEAST_WIDTH);
    this.field.style.cssText = `left:${Math.max(x - wide / 2, 0)}px;top:${top}px;width:${wide}px;height:${height}px`;
  }

  #press(event) {
    const key = this.#key;
    event.stopPropagation();
    if (!["Enter", "Tab", "Escape"].includes(event.key)) return;
    consume(event);
    this.clearMessage();
    this.#close(event.key !== "Escape");
    this.stage.view.focus(`[data-cell="${key}"]`);
  }

  #close(commits) {
    const [key, text] = [this.#key, this.field.value.trim()];
    if (!key) return;
    this.#key = null;
    this.field.remove();
    if (!commits || text === this.#unchanged) return;
    const [name, cell] = cellOfKey(key);
    for (const each of this.stage.view.picture.all([key])) each.classList.add("sent");
    this.stage.act({ name, cell, text });
  }

  /** Say why beside what was acted on. Refused text goes back in its field, to be corrected. */
  refuse({ name, cell, text, tool, edit }, reason) {
    const { element, view, chooser } = this.stage;
    const key = cell && `${name}[${cell}]`;
    if (key && !this.#key && this.open(key, text)) {
      this.#unchanged = text;
      this.field.select();
    }
    const handle = edit && element.querySelector(`[data-boundary^="${name} "]`);
    const near = view.picture.first(key) ?? handle ?? (tool ? view.picture.element : chooser.element);
    const { left, top, height } = place(near, element);
    this.message.textContent = reason;
    element.append(this.message);
    this.message.style.top = `${top + height + 6}px`;
    this.message.style.left = `${clamp(left, 0, element.offsetWidth - this.message.offsetWidth)}px`;
  }

  clearMessage() {
    this.message.remove();
  }
}
