import { button, cellOfKey, div, iconButton, make, span } from "./dom.js";

const MAX_FEEDS = 12;
const CROSS = "M3 4.4 4.4 3 8 6.6 11.6 3 13 4.4 9.4 8 13 11.6 11.6 13 8 9.4 4.4 13 3 11.6 6.6 8Z";
// The buttons that change a tensor. inputs/gestures.py carries them out.
const TOOLS = {
  edit: { words: "Edit", needsCell: true },
  add_row: { words: "Add row" },
  delete_row: { words: "Delete row", needsCell: true },
  add_sequence: { words: "Add sequence" },
  delete_sequence: { words: "Delete sequence", needsCell: true },
  split: { words: "Add boundary", needsCell: true },
  group: { words: "Group" },
  ungroup: { words: "Ungroup" },
};

/** The box under the picture: a pinned cell's arithmetic, a line about the cell under the pointer, and buttons. */
export class Inspector {
  constructor(view) {
    this.view = view;
    this.pinned = make("div", { class: "pinned", tabindex: -1, role: "group", "aria-label": "Arithmetic" });
    this.pinned.setAttribute("aria-live", "polite");
    this.line = div("line");
    this.tools = make("div", { class: "edits", role: "group", "aria-label": "Change the tensor" });
    this.element = div("inspector", this.pinned, this.line, this.tools);
    this.toolsFor = ""; // the boundary and the cell that the buttons were made for
    // Without a trace there is nothing to say until a cell is chosen.
    this.element.classList.toggle("quiet", !view.data.hint);
  }

  /** Buttons for the pinned cell, or else for the whole batch, and one for the boundary that has the focus. */
  showTools(boundary) {
    const { stage, path, data, figure } = this.view;
    const pinned = stage.tools(path[0]).length > 0;
    const key = pinned ? path[0] : `${Object.keys(data.editable)[0]}[0]`;
    const toolsFor = [boundary, pinned && key].join();
    if (!stage.tools(key).length || toolsFor === this.toolsFor) return;
    this.toolsFor = toolsFor;

    const [name, [row]] = cellOfKey(key);
    const use = (tool) =>
      tool === "edit" ? stage.editor.open(key) : stage.act({ name, tool, row: pinned ? row : null });
    const offered = stage.tools(key).filter((tool) => pinned || !TOOLS[tool].needsCell);
    const items = offered.map((tool) => button(TOOLS[tool].words, () => use(tool), { "data-tool": tool }));
    if (boundary) {
      const remove = button("Remove boundary", () => stage.handles.remove(boundary), { "data-tool": "join" });
      items.unshift("Drag it, or use the arrow keys.", remove);
    } else if (!pinned) {
      const how = matchMedia("(pointer: coarse)").matches ? "Tap" : "Double-click";
      const drag = figure.querySelector("[data-boundary]") ? ", or drag a boundary" : "";
      items.unshift(`${how} a number to change it${drag}.`);
    }
    const hadFocus = this.tools.matches(":focus-within");
    this.tools.replaceChildren(...items);
    if (hadFocus) figure.focus({ preventScroll: true });
  }

  /** What a cell's own label says: its key, value and sequence. */
  #about(key) {
    const step = this.view.graph.step(key);
    const cell = this.view.picture.first(key);
    return cell?.dataset.cell === key ? cell.getAttribute("aria-label") : `${this.#label(key)} = ${step.value}`;
  }

  #label(key) {
    return this.view.graph.step(key).label ?? key;
  }

  /** The text between operands. A part such as "[next sequence]" is what a boundary kept out. */
  #words(text) {
    const pieces = text.split(/(\[[^\]]*\])/);
    return pieces.map((piece, at) => span(at % 2 ? "kept-out" : "words", piece));
  }

  preview(key) {
    const { graph, data, path } = this.view;
    const { parts, value, related, why, labelled } = graph.step(key);
    this.line.classList.remove("long");
    this.line.classList.toggle("hint", !key);
    this.line.classList.toggle("sentence", Boolean(labelled));
    if (!key) {
      const pinned = `${graph.step(path.at(-1)).parts ? "Click a number in the sum to follow it. " : ""}Escape closes.`;
      this.line.replaceChildren(path.length && data.traced ? pinned : data.hint);
    } else if (labelled) {
      this.line.replaceChildren(this.#about(key));
    } else if (parts) {
      const sum = parts.flatMap((part) => (part.key ? make("b", {}, graph.step(part.key).value) : this.#words(part)));
      const copied = graph.copied(key);
      this.line.replaceChildren(`${key} = `, ...(copied ? [this.#label(copied)] : sum), " = ", make("b", {}, value));
      if (this.#overflows()) this.line.classList.add("long");
      this.#abridge(sum);
    } else if (related) {
      this.line.replaceChildren(`${key} = `, make("b", {}, value), ` ${why}`);
      if (this.#overflows()) this.line.classList.add("long");
    } else {
      const feeds = graph.feeds(key).length;
      const fetched = data.steps.network && !data.inputs.includes(cellOfKey(key)?.[0]);
      if (fetched) return this.line.replaceChildren(this.#about(key), ". Click for its arithmetic.");
      this.line.replaceChildren(this.#about(key), feeds ? ` feeds ${feeds} ${feeds > 1 ? "cells" : "cell"}` : "");
    }
  }

  #overflows() {
    const { line } = this;
    return line.scrollWidth > line.clientWidth || line.scrollHeight > line.clientHeight + 4;
  }

  /** Leave out the last terms of a sum that two lines cannot hold, so that its result always shows. */
  #abridge(sum) {
    if (!this.#overflows()) return;
    sum.at(-1).after(" … (click for all)");
    while (sum.length > 1 && (this.#overflows() || !sum.at(-1).textContent.endsWith(" "))) sum.pop().remove();
  }

  /** Show the arithmetic of the last key of `path`. The button that was clicked goes, so the box takes the focus. */
  #goTo(path) {
    this.view.pin(path);
    this.pinned.focus({ preventScroll: true });
  }

  #operand(key) {
    const { view } = this;
    const [{ value, face }, label] = [view.graph.step(key), this.#label(key)];
    const light = (on) => view.picture.all([key]).forEach((cell) => cell.classList.toggle("pulse", on));
    const follow = () => {
      light(false);
      this.#goTo([...view.path, key]);
    };
    const operand = button(make("b", {}, value), follow, { class: "operand", "data-operand": key });
    operand.append(make("small", {}, label));
    operand.setAttribute("aria-label", `${value} ${label}`);
    operand.onpointerenter = operand.onfocus = () => light(true);
    operand.onpointerleave = operand.onblur = () => light(false);
    const tile = view.picture.first(key)?.firstElementChild;
    if (tile) operand.style.setProperty("--tile", face?.[1] ?? tile.getAttribute("fill"));
    else operand.classList.add("undrawn");
    return operand;
  }

  #sum(key) {
    const { graph, data } = this.view;
    const step = graph.step(key);
    if (step.labelled) return [span("prose", this.#about(key))];
    if (step.parts) {
      const parts = step.parts.flatMap((part) => (part.key ? this.#operand(part.key) : this.#words(part)));
      const result = span("result", "= ", make("b", {}, step.value));
      // An intermediate is named in the trail, and "tanh = tanh(…)" would only confuse.
      return [...(step.label ? [] : [span("subject", `${key} =`)]), ...parts, result];
    }
    const feeds = graph.feeds(key).filter((fed) => this.view.picture.has(fed));
    const given = step.input || data.inputs.includes(cellOfKey(key)?.[0]);
    const said = [given ? "is given, not computed." : (step.why ?? (data.traced ? "" : data.hint))];
    if (feeds.length) said.push("It feeds");
    else if (step.input) said.push("It feeds nothing shown here.");
    const more = feeds.length > MAX_FEEDS ? `and ${feeds.length - MAX_FEEDS} more` : "";
    return [
      span("subject", this.#about(key)),
      span("prose", said.join(" ")),
      ...feeds.slice(0, MAX_FEEDS).map((fed) => this.#operand(fed)),
      span("prose", more),
    ];
  }

  showPinned() {
    const { view } = this;
    const { path } = view;
    this.element.classList.toggle("open", path.length > 0);
    this.showTools();
    if (!path.length) return this.pinned.replaceChildren();
    const close = iconButton("Close", CROSS, () => view.close());
    this.pinned.replaceChildren(div("sum", ...this.#sum(path.at(-1))), close);
    if (path.length === 1) return;
    const back = button("← Back", () => this.#goTo(path.slice(0, -1)), { class: "back" });
    const trail = (path.length > 4 ? ["…"] : []).concat(path.slice(-4).map((key) => this.#label(key)));
    this.pinned.prepend(div("trail", back, trail.join(" › ")));
  }
}
