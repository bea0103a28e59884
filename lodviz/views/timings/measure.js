// One timing run in this browser, with its progress bar and Cancel button. The app and the offline file share it.

import { NoGpu, openGpu } from "../../../kernels/backends/webgpu/runner.js";
import { addCase, describeAdapter } from "../../../kernels/timing/stopwatch.js";

/**
 * @typedef {import("../../../kernels/timing/stopwatch.js").Step & {steps: number, record?: any}} NumberedStep
 * @typedef {object} Host
 * @property {(software: boolean, number: number) => Promise<NumberedStep>} step
 * @property {(record: any) => unknown} keep Called whenever the record has grown. The last call is awaited.
 * @property {string} withoutGpu What else the visitor can do, where this page has no GPU.
 */

/** @param {HTMLElement} panel @param {Host} host @param {AbortController} stop */
export async function measure(panel, host, stop) {
  panel.className = "lodviz-measure";
  panel.innerHTML = '<progress aria-label="Timing"></progress><button>Cancel</button><span role="status"></span>';
  const [bar, cancel, status] = /** @type {[HTMLProgressElement, HTMLElement, HTMLElement]} */ ([...panel.children]);
  const stopped = new Promise((_, reject) => stop.signal.addEventListener("abort", reject));
  stopped.catch(() => {});
  cancel.onclick = () => stop.abort();
  status.textContent = "Preparing the batch…";
  let record;
  try {
    const gpu = await openGpu();
    for (let number = 0; !record?.complete; number++) {
      /** @type {NumberedStep} */
      const step = await Promise.race([host.step(gpu.software, number), stopped]);
      if (!record) {
        record = { ...structuredClone(step.record), date: new Date().toLocaleDateString("sv") }; // as 2030-12-31
        record.machine.browser = describeAdapter(gpu);
      }
      const { op, rows } = step.case ?? record.cases.at(-1);
      await addCase(gpu, record, step, stop.signal, ({ layout }, share) => {
        bar.value = (number + share) / step.steps;
        status.textContent = `Timing ${op}, ${rows.toLocaleString("en")} rows, ${layout}`;
      });
      record.complete = number + 1 === step.steps;
      if (!record.complete) host.keep(record);
    }
    await Promise.race([host.keep(record), stopped]); // so that a reload after "Finished." loses nothing
    status.textContent = "Finished.";
  } catch (error) {
    if (record) host.keep(record);
    const { message } = /** @type {Error} */ (error);
    if (stop.signal.aborted) status.textContent = "Cancelled.";
    else status.textContent = error instanceof NoGpu ? `${message} ${host.withoutGpu}` : message;
    panel.classList.toggle("failed", !stop.signal.aborted);
  }
  panel.replaceChildren(status);
}
