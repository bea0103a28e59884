// Times the steps that browser.py plans, on this browser's GPU. Times are in seconds, by the wall clock.

/**
 * @import { Gpu, Plan, Program } from "../backends/webgpu/runner.js"
 * @typedef {{seconds: number, warmUp: number, fewestSamples: number, longEnough: number, mostLaunches: number}} Rules
 * @typedef {Record<string, {sums: number[], allowedError: number}>} Expected
 * @typedef {{layout: string, direction: string, plan: Plan, expected: Expected}} Call
 * @typedef {{case: any, calls: Call[], rules: Rules, copy?: Plan}} Step With no case, it continues the last one.
 */

const SHORTEST_READING = 0.002; // A browser's clock ticks only every 0.1 or 1 ms.
const now = () => performance.now() / 1000;
const rounded = (/** @type {number} */ seconds) => Number(seconds.toPrecision(4));

/** How long the work takes. It is repeated until the clock can tell. @param {() => unknown} work */
async function timeOf(work) {
  const start = now();
  let count = 0;
  do await work();
  while (++count && now() - start < SHORTEST_READING);
  return (now() - start) / count;
}

/** The median and quartiles, after a warm-up. @param {() => unknown} work @param {Rules} rules @param {AbortSignal} [signal] */
async function sample(work, { seconds, warmUp, fewestSamples }, signal) {
  /** @type {number[]} */
  let times = [];
  for (const [duration, fewest] of [[warmUp * seconds, 1], [seconds, fewestSamples]]) {
    times = [];
    for (const until = now() + duration; times.length < fewest || now() < until; ) {
      signal?.throwIfAborted();
      times.push(await timeOf(work));
    }
  }
  times.sort((a, b) => a - b);
  const [low, median, high] = [0.25, 0.5, 0.75].map((share) => {
    const place = share * (times.length - 1);
    const [below, above] = [times[Math.floor(place)], times[Math.ceil(place)]];
    return rounded(below + (above - below) * (place % 1));
  });
  return { median, low, high, samples: times.length };
}

/** The fields of a Timing, from `median` on. @param {Program} program @param {Rules} rules @param {AbortSignal} [signal] */
export async function timeProgram(program, rules, signal) {
  const run = (repeats = 1) => program.gpu.run(program.encode(repeats));
  const call = await sample(run, rules, signal);
  const launch = rounded(await timeOf(() => program.encode()));
  let [repeats, elapsed] = [1, call.median];
  while (elapsed < rules.longEnough && 2 * repeats * program.batches.flat().length <= rules.mostLaunches) {
    repeats *= 2;
    elapsed = Math.min(await timeOf(() => run(repeats)), await timeOf(() => run(repeats)));
  }
  const kernels = repeats > 1 ? await sample(() => run(repeats), rules, signal) : call;
  const roundTrip = () => {
    program.upload();
    return program.download();
  };
  const transfer = await sample(roundTrip, { ...rules, seconds: rules.seconds / 2 }, signal);
  return { ...call, kernel: rounded(kernels.median / repeats), launch, transfer: transfer.median };
}

/** Which result is not the CPU's, if any. @param {Record<string, ArrayBuffer>} results @param {Expected} expected */
export function mismatch(results, expected) {
  for (const [name, { sums, allowedError }] of Object.entries(expected)) {
    const [cells, errors] = [new Float32Array(results[name]), Float64Array.from(sums)];
    for (let cell = 0; cell < cells.length; cell++) errors[cell % sums.length] -= cells[cell];
    const error = Math.max(...errors.map(Math.abs));
    if (!(error <= allowedError)) return `${name} is off by ${error.toPrecision(3)}`;
  }
}

/** Bytes read and written a second, by the driver's copy or a kernel's: the faster. @param {Gpu} gpu @param {Plan} plan @param {Rules} rules */
async function copyRate(gpu, plan, rules) {
  const program = await gpu.load(plan);
  const [[source, target], repeats] = [program.buffers, 8];
  const byDriver = await sample(() => gpu.run(Array.from({ length: repeats }, () => gpu.batch([], gpu.copy(source, target)))), rules);
  const byKernel = await sample(() => gpu.run(program.encode(repeats)), rules);
  program.destroy();
  return Math.round((2 * source.size * repeats) / Math.min(byDriver.median, byKernel.median));
}

/** A record's `machine.browser`. @param {Gpu} gpu */
export function describeAdapter({ info, software }) {
  const name = info.description || `${info.vendor} ${info.architecture} ${info.device}`.trim() || "An unnamed adapter";
  const [api] = navigator.userAgent.match(/(Firefox|Edg)\/\d+/) ?? navigator.userAgent.match(/Chrome\/\d+/) ?? ["Safari"];
  return { name: name.replace(/\s+/g, " ").slice(0, 200), api, driver: navigator.platform, software, copy_rate: 0 };
}

/**
 * Add a step's case to a record. Each call is checked before it is timed, and `report` hears of it first.
 * @param {Gpu} gpu @param {any} record @param {Step} step @param {AbortSignal} signal
 * @param {(call: Call, share: number) => void} report
 */
export async function addCase(gpu, record, step, signal, report) {
  if (step.case) record.cases.push(structuredClone(step.case));
  const [timed, adapter] = [record.cases.at(-1), record.machine.browser];
  if (step.copy) adapter.copy_rate = Math.max(adapter.copy_rate, await copyRate(gpu, step.copy, step.rules));
  for (const [done, call] of step.calls.entries()) {
    const { layout, direction } = call;
    report(call, done / step.calls.length);
    const program = await gpu.load(call.plan);
    try {
      await gpu.checked(() => gpu.run(program.encode()));
      const wrong = mismatch(await program.download(), call.expected);
      if (wrong) timed.faults.push(`browser ${layout} ${direction} disagrees with the CPU: ${wrong}.`);
      else timed.timings.push({ backend: "browser", layout, direction, ...(await timeProgram(program, step.rules, signal)) });
    } finally {
      program.destroy();
    }
  }
}
