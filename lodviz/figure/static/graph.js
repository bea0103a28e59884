import { addTo } from "./dom.js";

/** The arithmetic Python traced, by cell key: what each cell reads and, turned around, what it feeds. */
export class Graph {
  constructor(steps) {
    this.steps = new Map(Object.entries(steps));
    this.readers = new Map();
    this.refused = new Map();
    for (const [key, step] of this.steps) {
      for (const source of step.reads ?? []) addTo(this.readers, source, key);
      for (const source of step.blocked ?? []) addTo(this.refused, source, key);
    }
  }

  step(key) {
    return this.steps.get(key) ?? {};
  }

  /** The nearest named cells behind a step. For an intermediate they are found by walking its operands. */
  reads(key) {
    if (!this.step(key).label) return this.step(key).reads ?? [];
    const seen = new Set([key]);
    for (const each of seen) {
      if (this.step(each).label) for (const part of this.step(each).parts ?? []) if (part.key) seen.add(part.key);
    }
    return [...seen].filter((each) => !this.step(each).label);
  }

  /** The cell that this one merely repeats, if any. */
  copied(key) {
    const parts = this.step(key).parts ?? [];
    return parts.length === 1 ? parts[0].key : undefined;
  }

  feeds(key) {
    return this.readers.get(key) ?? [];
  }

  /** Cells a boundary keeps from this one or, for an input, those it keeps this one from. */
  blocked(key) {
    return this.step(key).parts ? (this.step(key).blocked ?? []) : (this.refused.get(key) ?? []);
  }
}
