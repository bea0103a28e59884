// A timing run inside the app. It asks Python for one step at a time, and sends the record back as it grows.

import { measure } from "../views/timings/measure.js";

const panel = document.createElement("div");
let [currentRun, stop] = ["", new AbortController()];
/** Takes each answer from Python. @type {(answer: any) => void} */
let hear = () => {};
/** @type {(name: string, value: unknown) => void} */
let tell;

/** @param {string} run */
function start(run) {
  stop.abort();
  [currentRun, stop] = [run, new AbortController()];
  let report = {};
  /** @param {object} news */
  const send = (news) => {
    const latest = (report = { ...report, ...news, run });
    setTimeout(() => latest === report && run === currentRun && tell("report", latest)); // two at once are sent as one
  };
  const own = document.createElement("div");
  panel.replaceChildren(own);
  /** @type {import("../views/timings/measure.js").Host} */
  const host = {
    step: (software, number) =>
      new Promise((resolve, reject) => {
        hear = (answer) => answer.number === number && (answer.step ? resolve(answer.step) : reject(Error(answer.problem)));
        send({ wanted: { software, number } });
      }),
    keep: (record) =>
      new Promise((resolve) => {
        hear = (answer) => answer.saved && resolve(undefined);
        send({ record: JSON.stringify(record), wanted: null });
      }),
    withoutGpu: "Or press Offline file, open that file in a browser that has a GPU, and load its record here.",
  };
  measure(own, host, stop);
}

/** @param {{parentElement: HTMLElement, data: any[], setStateValue: typeof tell}} component */
export default ({ parentElement, data: [answer], setStateValue }) => {
  tell = setStateValue;
  if (panel.parentNode !== parentElement) parentElement.append(panel);
  if (answer.run !== currentRun) start(answer.run);
  else hear(answer);
  return () => setTimeout(() => panel.isConnected || stop.abort(), 1000); // the visitor has left the page
};
