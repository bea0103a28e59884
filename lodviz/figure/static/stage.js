import { Chooser } from "./chooser.js";
import { cellOfKey, div, make } from "./dom.js";
import { Editor } from "./editor.js";
import { Handles } from "./handles.js";
import { View } from "./view.js";

/**
 * The component that shows a figure and takes the user's actions on it. Each action gets a number and goes to
 * Python, one at a time, so that none is lost. Python answers with a picture, which is dropped if a later action
 * is waiting. The field being typed in and the boundary being dragged stay while pictures are replaced.
 */
class Stage {
  #waiting = []; // actions not answered yet; the first has been sent
  #number = 0;
  #digest;
  #upcoming; // the picture of the sequence that is likely to be chosen next

  constructor(root) {
    this.element = root.querySelector(".lodviz") ?? root.appendChild(div("lodviz", div("view")));
    // JupyterLab would otherwise take the arrows and Enter for its own cells.
    this.element.dataset.lmSuppressShortcuts = "true";
    this.send = null; // a saved file has no Python to send to
    this.point = null; // the key of the cell that Python holds as pointed at
    this.view = null;
    this.editor = new Editor(this);
    this.handles = new Handles(this);
    this.chooser = new Chooser(this);
  }

  /** What can be changed in the tensor that holds this cell. */
  tools(key) {
    return (this.send && this.view.data.editable[cellOfKey(key)?.[0]]) || [];
  }

  /** An action that `continues` a drag replaces the one before, both here and in the browser's history. */
  act(action) {
    if (!this.send) return;
    this.editor.clearMessage();
    const replaced = action.continues && this.#waiting.length > 1 ? this.#waiting.pop() : action;
    this.#number = Math.max(this.#number + 1, Date.now()); // higher than any that an earlier stage sent
    this.#waiting.push({ ...action, continues: replaced.continues, number: this.#number });
    this.element.setAttribute("aria-busy", "true");
    if (this.#waiting.length > 1) return;
    this.send(this.#waiting[0]);
    if (action.direction && action.seq === this.#upcoming?.chooser.seq) this.#show(this.#upcoming, false);
  }

  /** Tell Python which cell is pinned, for the link. */
  pinned(key) {
    const point = cellOfKey(key);
    if (!this.send || this.point === (point && key)) return;
    this.point = point && key;
    this.act({ point, pinned: true });
  }

  /** Take Python's answer. */
  receive(data) {
    const action = this.#waiting[0]?.number <= data.answers ? this.#waiting.shift() : null;
    if (action && this.#waiting.length) this.send(this.#waiting[0]);
    if (action && !action.pinned && !action.direction) this.#digest = null; // a drag or an edit has marked the old picture
    if (!this.#waiting.length) {
      this.element.removeAttribute("aria-busy");
      // A closed pin needs no other picture, and a new one would stop the animation that closed it.
      if (action?.pinned && !action.point && this.#digest) this.#digest = data.digest;
      this.#show(data, action?.pinned || data.point === this.point);
      if (action?.tool?.startsWith("add") && !data.refusal) this.view.focus(`[data-cell="${data.point}"]`);
    }
    if (action && data.refusal) this.editor.refuse(action, data.refusal);
  }

  #show(data, keepsPin) {
    const before = this.view;
    this.point = data.point;
    this.#upcoming = data.upcoming;
    this.chooser.show(data);
    if (data.digest !== this.#digest) {
      const focused = before?.focused();
      this.#digest = data.digest;
      before?.stop();
      if (data.markup) {
        const template = make("template");
        template.innerHTML = data.markup; // Python has escaped it
        this.element.className = template.content.firstChild.className;
        this.element.querySelector(".view").replaceWith(template.content.querySelector(".view"));
      }
      this.element.classList.toggle("choosing", Boolean(data.chooser));
      this.view = new View(this, data, before);
      this.handles.prepare();
      if (keepsPin) this.view.open(before?.path[0]);
      if (focused) this.view.focus(focused);
    }
    if (!keepsPin) this.view.open(data.point, Boolean(before));
    this.editor.follow();
  }
}

const stages = new WeakMap();

/**
 * Show `data` under `root`. Without `data.markup`, the picture must be there already.
 * `send(action)` passes an action to Python, which answers by having this called again.
 */
export function draw(root, data, send = null) {
  if (!stages.has(root)) stages.set(root, new Stage(root));
  stages.get(root).send = send;
  stages.get(root).receive(data);
}
