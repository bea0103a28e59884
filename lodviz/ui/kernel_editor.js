// The editor of "Write the kernel". The student's code stays in this browser, and runs only on a button.

import { CompileError, GpuLost, NoGpu, openGpu, runPlan } from "../../kernels/backends/webgpu/runner.js";
import { describeAdapter, mismatch, timeProgram } from "../../kernels/timing/stopwatch.js";

/**
 * @import { Plan } from "../../kernels/backends/webgpu/runner.js"
 * @import { Expected, Rules } from "../../kernels/timing/stopwatch.js"
 * @typedef {object} Exercise What kernel_editor.py sends.
 * @property {string} name
 * @property {string} job It changes with the exercise and with the visitor's tensor.
 * @property {string} starter
 * @property {string} solution
 * @property {string} harness
 * @property {Plan[]} plans
 * @property {{batch: string, plan: Plan, expected: Expected, rules: Rules} | null} timing Once a run was right.
 */

const MARKUP = `<div class="code"><pre aria-hidden="true"></pre>
  <textarea aria-label="Your kernel, in WGSL" wrap="off" spellcheck="false" autocapitalize="off"></textarea></div>
  <div class="buttons"><button class="run" title="Ctrl+Enter">Run</button>
  <button class="time" title="First run a kernel that is right">Time it against ours</button>
  <button class="reset" title="Ctrl+Z brings your code back">Start again</button></div><div role="status"></div>`;
const WITHOUT_GPU = "You can still write your kernel here, but not run it.";
const WITHOUT_HTTPS = "Ask your teacher for an https address, or run lodviz on your own computer.";
// A comment, or else the start of a function or a loop, up to its brace.
const COMMENT = String.raw`//.*\n|/\*[^]*?\*/`;
const BLOCK_START = new RegExp(String.raw`${COMMENT}|\b(fn|for|while|loop)\b(?:${COMMENT}|[^{])*\{`, "g");

/** Make every loop return if it goes on for too long. No line changes its number. @param {string} code */
function withLoopChecks(code) {
  let result = ""; // of the function that we are in
  return code.replace(BLOCK_START, (text, keyword, index) => {
    if (keyword === "fn") result = text.replace(new RegExp(COMMENT, "g"), " ").match(/->([^{]*)/)?.[1].trim() ?? "";
    if (!keyword || keyword === "fn") return text;
    const line = code.slice(0, index).split("\n").length;
    return `${text} if looped_too_long(${line}) { return ${result && `${result}()`}; }`;
  });
}

/** @param {Plan} plan @param {string} code @param {string} harness @param {boolean} checked */
function planWith(plan, code, harness, checked) {
  return { ...plan, sources: [`${checked ? withLoopChecks(`${code}\n`) : code}\n${harness}const CHECKED = ${checked};`] };
}

/** One run with all the checks of harness.wgsl. @param {Plan} plan @param {string} code @param {string} harness */
async function runChecked(plan, code, harness) {
  const results = await runPlan(planWith(plan, code, harness, true));
  const [loops, thread, line] = new Int32Array(results.thread_faults).slice(3);
  if (!loops) return results;
  const message = `This loop did not end, or one around it did not. Thread ${thread} was stopped here.`;
  throw new CompileError([{ line, column: 1, message }]);
}

/** @param {ArrayBuffer} bytes */
const base64 = (bytes) => btoa(Array.from(new Uint8Array(bytes), (byte) => String.fromCharCode(byte)).join(""));

class KernelEditor {
  /** @param {Exercise} exercise */
  constructor(exercise) {
    this.exercise = exercise;
    /** Tells Python the results of a run. @type {(run: object) => void} */
    this.send = () => {};
    this.busy = false;
    this.lastRun = ""; // the code
    this.root = Object.assign(document.createElement("div"), { className: "editor", innerHTML: MARKUP });
    const find = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (this.root.querySelector(selector));
    this.numbers = find("pre");
    this.status = find("[role=status]");
    this.runButton = find(".run");
    this.timeButton = find(".time");
    this.text = /** @type {HTMLTextAreaElement} */ (find("textarea"));
    this.storageKey = `lodviz-kernel/${exercise.name}`; // browser.js sends the server only "lodviz/..."
    this.text.value = exercise.starter;
    this.withStorage((storage) => (this.text.value = storage.getItem(this.storageKey) ?? exercise.starter));
    this.text.oninput = () => {
      this.withStorage((storage) => storage.setItem(this.storageKey, this.text.value));
      this.refresh();
    };
    this.text.onkeydown = (event) => this.onKey(event);
    this.runButton.onclick = () => this.perform("Running…", (code) => this.run(code));
    this.timeButton.onclick = () => this.perform("Timing…", (code) => this.time(code));
    find(".reset").onclick = () => {
      this.text.select();
      this.insert(exercise.starter);
    };
    openGpu().catch((error) => this.complain(error));
  }

  /** @param {(storage: Storage) => unknown} use */
  withStorage(use) {
    try {
      use(localStorage);
    } catch {
      this.say("This browser cannot save your code. Copy it before you reload.", true);
    }
  }

  /** Unlike setting the value, this can be undone. @param {string} text */
  insert(text) {
    this.text.focus();
    document.execCommand("insertText", false, text);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    event.stopPropagation(); // or Streamlit would take letters for its own shortcuts
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) return this.runButton.click();
    const line = this.text.value.slice(0, this.text.selectionStart).replace(/.*\n/s, "");
    this.insert(`\n${line.replace(/\S.*/, "")}${line.endsWith("{") ? "  " : ""}`);
  }

  /** Update the line numbers and the buttons. @param {number[]} [faulty] The lines to mark. */
  refresh(faulty) {
    const lines = this.text.value.split("\n");
    if (faulty || lines.length !== this.numbers.children.length) {
      this.text.rows = lines.length;
      const numbers = lines.map((_, index) => `<div class="${faulty?.includes(index + 1) ? "faulty" : ""}">${index + 1}</div>`);
      this.numbers.innerHTML = numbers.join("");
    }
    this.timeButton.toggleAttribute("disabled", !this.exercise.timing || this.text.value !== this.lastRun);
  }

  /** @param {string} words */
  say(words, failed = false) {
    this.status.textContent = words;
    this.status.className = failed ? "failed" : "";
  }

  /** @param {any} error */
  complain(error) {
    if (error instanceof NoGpu) return this.say(`${error.message} ${isSecureContext ? WITHOUT_GPU : WITHOUT_HTTPS}`, true);
    if (error instanceof GpuLost) return this.say(`${error.message} You can press Run again.`, true);
    if (!(error instanceof CompileError)) return this.say(error.message, true);
    // Later errors mostly follow from the first. One that lies past the student's code is in the harness.
    const [{ line, message }] = error.problems;
    const own = line <= this.text.value.split("\n").length;
    const advice = "Check that each { has its }, and that the function is fn kernel(thread: i32).";
    this.say(own ? `Line ${line}: ${message}` : `After your last line: ${message}. ${advice}`, true);
    this.refresh([line]);
  }

  /** @param {string} words @param {(code: string) => Promise<string>} work It returns what to say. */
  async perform(words, work) {
    if (this.busy) return;
    this.busy = true;
    this.say(words);
    this.refresh([]);
    await work(this.text.value).then(
      (said) => this.say(said),
      (error) => this.complain(error),
    );
    this.busy = false;
  }

  /** @param {string} code */
  async run(code) {
    const { job, plans, harness } = this.exercise;
    const results = [];
    [this.exercise.timing, this.lastRun] = [null, code];
    this.refresh();
    try {
      const gpu = await openGpu();
      for (const plan of plans) {
        const arrays = Object.entries(await runChecked(plan, code, harness));
        results.push(Object.fromEntries(arrays.map(([name, bytes]) => [name, base64(bytes)])));
      }
      this.send({ job, results, software: gpu.software });
      return `It ran on ${adapterName(gpu)}.`;
    } catch (error) {
      this.send({ job }); // which takes the last marks away
      throw error;
    }
  }

  /** @param {string} code */
  async time(code) {
    const { timing, harness, solution } = this.exercise;
    if (!timing) return "";
    const gpu = await openGpu();
    const seconds = [];
    for (const kernel of [code, solution]) {
      if (mismatch(await runChecked(timing.plan, kernel, harness), timing.expected)) {
        throw new Error(`The result is wrong on a larger batch, of ${timing.batch}. So it was not timed.`);
      }
      const program = await gpu.load({ ...planWith(timing.plan, kernel, harness, false), results: {} });
      seconds.push((await timeProgram(program, timing.rules).finally(() => program.destroy())).kernel);
    }
    const [yours, ours] = seconds.map((each) => `${Number((1000 * each).toPrecision(2))} ms`);
    return `Yours takes ${yours}, and ours ${ours}, for ${timing.batch}, on ${adapterName(gpu)}.`;
  }
}

/** @param {import("../../kernels/backends/webgpu/runner.js").Gpu} gpu */
const adapterName = (gpu) => describeAdapter(gpu).name + (gpu.software ? ", which is a CPU that imitates a GPU" : "");

/** @type {Map<string, KernelEditor>} One for each exercise, so that no rerun disturbs the typing. */
const editors = new Map();

/** @param {{parentElement: HTMLElement, data: Exercise[], setTriggerValue: (name: string, value: object) => void}} component */
export default ({ parentElement, data: [exercise], setTriggerValue }) => {
  const editor = editors.get(exercise.name) ?? new KernelEditor(exercise);
  editors.set(exercise.name, editor);
  editor.exercise = exercise;
  editor.send = (run) => setTriggerValue("run", run);
  editor.refresh();
  if (editor.root.parentNode !== parentElement) parentElement.append(editor.root);
};
