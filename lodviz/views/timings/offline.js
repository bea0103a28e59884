// The script of offline.html, which holds all the steps of a run.

import { measure } from "./measure.js";

const element = (/** @type {string} */ id) => /** @type {any} */ (document.getElementById(id));
const steps = JSON.parse(element("steps").textContent);

/** @param {any} record */
function showRecord(record) {
  const { name, software } = record.machine.browser;
  element("adapter").textContent = software ? `${name} is not a GPU: it runs on the CPU, so it gets small batches.` : name;
  element("faults").textContent = record.cases.flatMap((/** @type {any} */ each) => each.faults).join(" ");
  element("timings").replaceChildren();
  element("timings").parentElement.hidden = element("save").disabled = false;
  for (const { op, rows, timings } of record.cases) {
    for (const { backend, layout, direction, median, kernel, transfer } of timings) {
      if (backend !== "browser") continue;
      const row = element("timings").insertRow();
      const times = [median, kernel, transfer].map((seconds) => Number((1000 * seconds).toPrecision(3)));
      for (const text of [op, rows, layout, direction, ...times]) row.insertCell().textContent = text;
    }
  }
  element("save").onclick = () => {
    const href = URL.createObjectURL(new Blob([JSON.stringify(record)], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: "timings.json" }).click();
  };
}

element("start").onclick = async () => {
  element("start").disabled = true;
  /** @type {import("./measure.js").Host} */
  const host = {
    step: async (software, number) => steps[software ? "software" : "gpu"][number],
    keep: showRecord,
    withoutGpu: "Or open this file in another browser.",
  };
  await measure(element("panel"), host, new AbortController());
  element("start").disabled = false;
};
