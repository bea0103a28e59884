import { ARROWS, clamp, consume, hasModifier } from "./dom.js";

const HANDLES = "[data-boundary], [data-map]";

/** An action on a handle. `where` has the tensor's name, the level's depth, and a boundary's index or a gap's offset. */
function edit(kind, where, ...more) {
  const [name, depth, place] = where.split(" ");
  return { name, edit: [kind, Number(depth), Number(place), ...more] };
}

/** Boundaries and overviews: what is dragged, or moved by the arrow keys. layouts/handles.py and maps.py draw them. */
export class Handles {
  #drag = null; // follows the pointer; it is measured at the start, because the picture changes under it

  constructor(stage) {
    this.stage = stage;
    const on = (kind, listener) =>
      stage.element.addEventListener(kind, (event) => stage.send && listener(event), { passive: false });
    on("pointerdown", (event) => this.#grab(event));
    on("pointermove", (event) => this.#drag?.(event));
    for (const end of ["pointerup", "pointercancel"]) on(end, () => (this.#drag = null));
    on("touchstart", (event) => event.target.closest(HANDLES) && event.preventDefault()); // or the page would scroll
    on("keydown", (event) => this.#press(event));
    on("click", (event) => {
      const gap = event.target.closest("[data-gap]")?.dataset.gap;
      if (gap && event.detail < 2) stage.act(edit("split", gap));
    });
  }

  /** Make a new picture's overviews work by keyboard. */
  prepare() {
    for (const map of this.stage.send ? this.stage.element.querySelectorAll("[data-map]") : []) {
      map.setAttribute("tabindex", 0);
      map.setAttribute("role", "application");
    }
  }

  remove(boundary) {
    this.stage.act(edit("join", boundary));
  }

  #grab(event) {
    const handle = event.target.closest(HANDLES);
    if (!handle || event.button) return;
    event.preventDefault();
    handle.focus({ preventScroll: true });
    const follow = handle.dataset.map ? this.#overMap(handle) : this.#alongRows(handle, event);
    let continues = false;
    this.#drag = (moved) => (continues = follow(moved, continues) || continues);
    this.#drag(event);
    this.stage.element.setPointerCapture(event.pointerId);
  }

  #press(event) {
    const handle = event.target.closest(HANDLES);
    const steps = ARROWS[event.key];
    const { map, at, boundary } = handle?.dataset ?? {};
    if (hasModifier(event)) return;
    const next = (now, side) => Number(now) + steps[side];
    if (map && steps) this.#pointAt(handle, at.split(" ").map(next), event.repeat);
    else if (boundary && steps) this.#move(boundary, Number(handle.ariaValueNow) + steps[0] + steps[1], event.repeat);
    else if (boundary && ["Delete", "Backspace"].includes(event.key)) this.remove(boundary);
    else return;
    consume(event);
  }

  /** Each offset that a boundary can take, with its distance from where the boundary is drawn. */
  #stops(handle) {
    const [first, ...distances] = handle.dataset.stops.split(" ").map(Number);
    return new Map(distances.map((distance, at) => [first + at, distance]));
  }

  #alongRows(handle, start) {
    const side = handle.ariaOrientation === "vertical" ? "clientY" : "clientX";
    const [stops, scale] = [this.#stops(handle), handle.getScreenCTM().a];
    let offset = Number(handle.ariaValueNow);
    const origin = start[side] - stops.get(offset) * scale;
    return (event, continues) => {
      const away = (each) => Math.abs(stops.get(each) - (event[side] - origin) / scale);
      const nearest = [...stops.keys()].reduce((best, each) => (away(each) < away(best) ? each : best), offset);
      return nearest !== offset && this.#move(handle.dataset.boundary, (offset = nearest), continues);
    };
  }

  #move(boundary, wanted, continues) {
    const handle = this.stage.element.querySelector(`[data-boundary="${boundary}"]`);
    const offset = handle ? clamp(wanted, Number(handle.ariaValueMin), Number(handle.ariaValueMax)) : wanted;
    if (handle) {
      if (offset === Number(handle.ariaValueNow)) return false;
      const distance = this.#stops(handle).get(offset) ?? 0;
      handle.ariaValueNow = offset;
      handle.style.translate = handle.ariaOrientation === "vertical" ? `0 ${distance}px` : `${distance}px`;
    }
    this.stage.act({ ...edit("move", boundary, offset), continues });
    return true;
  }

  /** Across and then down: "seq", "row" or "col", with the range that the overview covers. */
  #axes(map) {
    const spans = [map.dataset.across, map.dataset.down].filter(Boolean).map((span) => span.split(" "));
    return spans.map(([name, start, stop]) => ({ name, start: Number(start), stop: Number(stop) }));
  }

  #overMap(map) {
    const { left, top, width, height } = map.getBoundingClientRect();
    let last = "";
    return (event, continues) => {
      const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
      const at = this.#axes(map).map(({ start, stop }, side) => Math.floor(start + shares[side] * (stop - start)));
      if (String(at) === last) return false;
      last = String(at);
      this.#pointAt(map, at, continues);
      return true;
    };
  }

  #pointAt(map, wanted, continues) {
    const at = this.#axes(map).map(({ name, start, stop }, side) => [name, clamp(wanted[side], start, stop - 1)]);
    const { seq, row, col } = Object.fromEntries(at);
    map.dataset.at = at.map(([, value]) => value).join(" ");
    this.stage.act(seq === undefined ? { point: [map.dataset.map, [row, col]], continues } : { seq, continues });
  }
}
