// Carries out a plan from browser.py on this browser's GPU. It knows nothing of any one operator.

/**
 * @typedef {{cells: number, data?: string, seed?: number, scale?: number}} PlannedBuffer
 *   Its cells are sent (deflated, in base 64), or made from a seed, or else start as zeros.
 * @typedef {{number: number, buffer: number, written: boolean}} Binding
 * @typedef {{source: number, entry: string, blocks: number, sizes: number[], bindings: Binding[]}} Launch
 * @typedef {{sources: string[], buffers: PlannedBuffer[], batches: Launch[][], results: Record<string, number>}} Plan
 * @typedef {{pipeline: GPUComputePipeline, group: GPUBindGroup, blocks: number}} ReadyLaunch
 */

const CELL_BYTES = 4;
// As in launcher.py and count.wgsl: Metal limits the passes that may wait, and macOS can drop one silently.
const MOST_PASSES = 256;
const COUNT = `@group(0) @binding(0) var<storage, read_write> finished: u32;
  @compute @workgroup_size(1) fn count() { finished += 1u; }`;
// The flags of GPUBufferUsage and the rest. Those names do not exist on a page that has no WebGPU.
const [MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE, COMPUTE_STAGE] = [1, 4, 8, 64, 128, 4];

/** This page can use no GPU. The message says why, and what to do. */
export class NoGpu extends Error {}

/** The device was lost, or was given up because work did not end. The next `openGpu` gets a new one. */
export class GpuLost extends Error {}

export class CompileError extends Error {
  /** @param {{line: number, column: number, message: string}[]} problems Lines and columns count from 1. */
  constructor(problems) {
    super(problems.map(({ line, message }) => `Line ${line}: ${message}`).join("\n"));
    this.problems = problems;
  }
}

/** @type {Gpu | undefined} */
let openedGpu;

export async function openGpu() {
  if (openedGpu && !openedGpu.lost) return openedGpu;
  if (!isSecureContext) {
    throw new NoGpu("Browsers give the GPU only to pages on HTTPS or localhost, and this page came over plain HTTP.");
  }
  if (!navigator.gpu) throw new NoGpu("This browser has no WebGPU. Use a current Chrome, Edge, Safari or Firefox.");
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) {
    throw new NoGpu(
      "This browser has WebGPU, but found no GPU to use. Switch on graphics acceleration in its settings, or " +
        "update the graphics driver, and restart it. In Chrome, the page chrome://gpu gives the reason.",
    );
  }
  return (openedGpu = new Gpu(adapter.info, await adapter.requestDevice()));
}

/**
 * Run a plan once, and return the bytes of each result. It is stopped after `seconds`.
 * @param {Plan} plan
 */
export async function runPlan(plan, seconds = 10) {
  const gpu = await openGpu();
  const program = await gpu.load(plan);
  try {
    await gpu.checked(() => gpu.run(program.encode(), seconds));
    return await program.download();
  } finally {
    program.destroy();
  }
}

export class Gpu {
  /** @param {GPUAdapterInfo} info @param {GPUDevice} device */
  constructor(info, device) {
    this.info = info;
    /** True if the adapter only imitates a GPU, on the CPU. Some such drivers do not say so themselves. */
    this.software =
      info.isFallbackAdapter || /swiftshader|llvmpipe|warp|basic render/i.test(info.architecture + info.description);
    this.device = device;
    this.lost = false;
    device.lost.then(() => (this.lost = true));
    /** @type {Map<string, GPUComputePipeline>} */
    this.pipelines = new Map();
    this.submitted = 0;
    this.finished = this.buffer(1);
    this.finishedCopy = this.buffer(1, MAP_READ | COPY_DST);
    this.counter = device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code: COUNT }) } });
    const entries = [{ binding: 0, resource: { buffer: this.finished } }];
    this.counterGroup = device.createBindGroup({ layout: this.counter.getBindGroupLayout(0), entries });
  }

  /** @param {number} cells @param {number} usage */
  buffer(cells, usage = STORAGE | COPY_SRC | COPY_DST) {
    return this.device.createBuffer({ size: Math.ceil(Math.max(cells, 1) / 4) * 4 * CELL_BYTES, usage });
  }

  /** Commands that start by copying one buffer into another. @param {GPUBuffer} source @param {GPUBuffer} target */
  copy(source, target) {
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(source, 0, target, 0, source.size);
    return encoder;
  }

  /** One batch of commands for `run`. Its last launch counts it as finished. @param {ReadyLaunch[]} launches */
  batch(launches, encoder = this.device.createCommandEncoder()) {
    const pass = encoder.beginComputePass();
    for (const { pipeline, group, blocks } of [...launches, { pipeline: this.counter, group: this.counterGroup, blocks: 1 }]) {
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(blocks);
    }
    pass.end();
    return encoder.finish();
  }

  /** Have the GPU carry out these batches, and make sure that it finished every one. @param {GPUCommandBuffer[]} batches */
  async run(batches, seconds = 60) {
    let message = "The GPU stopped before its work was done, as it does when a kernel runs for too long.";
    const timer = setTimeout(() => {
      message = `The kernel was stopped after ${seconds} seconds.`;
      this.giveUp(); // which also ends the wait below
    }, 1000 * seconds);
    try {
      for (let first = 0; first < batches.length; first += MOST_PASSES) {
        const group = batches.slice(first, first + MOST_PASSES);
        for (const batch of group) this.device.queue.submit([batch]);
        this.submitted += group.length;
        this.device.queue.submit([this.copy(this.finished, this.finishedCopy).finish()]);
        await this.finishedCopy.mapAsync(MAP_READ);
        const [finished] = new Uint32Array(this.finishedCopy.getMappedRange());
        this.finishedCopy.unmap();
        if (finished !== this.submitted) throw new RangeError("A batch was dropped.");
      }
    } catch {
      this.giveUp();
      throw new GpuLost(message);
    } finally {
      clearTimeout(timer);
    }
  }

  giveUp() {
    this.lost = true;
    this.device.destroy();
  }

  /** Do some work, and throw the errors that WebGPU would only log. @param {() => Promise<void>} work */
  async checked(work) {
    this.device.pushErrorScope("validation");
    this.device.pushErrorScope("out-of-memory");
    let errors;
    try {
      await work();
    } finally {
      errors = [this.device.popErrorScope(), this.device.popErrorScope()].map((each) => each.catch(() => null));
    }
    for (const error of await Promise.all(errors)) if (error) throw new Error(error.message);
  }

  /** @param {string} code @param {Launch} launch */
  async pipeline(code, { entry, bindings }) {
    // The layout is the plan's, not the kernel's, so a kernel need not use all that it is given.
    /** @type {(binding: number, type: GPUBufferBindingType) => GPUBindGroupLayoutEntry} */
    const slot = (binding, type) => ({ binding, visibility: COMPUTE_STAGE, buffer: { type } });
    const arrays = bindings.map(({ number, written }) => slot(number, written ? "storage" : "read-only-storage"));
    const key = JSON.stringify([code, entry, arrays]);
    let pipeline = this.pipelines.get(key);
    if (!pipeline) {
      const module = this.device.createShaderModule({ code });
      const errors = (await module.getCompilationInfo()).messages.filter(({ type }) => type === "error");
      if (errors.length) {
        throw new CompileError(errors.map((each) => ({ line: each.lineNum, column: each.linePos, message: each.message })));
      }
      const bindGroupLayouts = [this.device.createBindGroupLayout({ entries: [slot(0, "uniform"), ...arrays] })];
      const layout = this.device.createPipelineLayout({ bindGroupLayouts });
      pipeline = await this.device.createComputePipelineAsync({ layout, compute: { module, entryPoint: entry } });
      this.pipelines.set(key, pipeline);
    }
    return pipeline;
  }

  /** Compile a plan's kernels, and put its inputs on the GPU. @param {Plan} plan */
  async load(plan) {
    const program = new Program(this, plan);
    try {
      await this.checked(() => program.prepare());
    } catch (error) {
      program.destroy();
      throw error;
    }
    return program;
  }
}

/** A plan whose buffers stay on the GPU, so that it can run many times. */
export class Program {
  /** @param {Gpu} gpu @param {Plan} plan */
  constructor(gpu, plan) {
    this.gpu = gpu;
    this.plan = plan;
    /** @type {GPUBuffer[]} The plan's, then those that hold the sizes of its launches. */
    this.buffers = [];
    /** @type {(ArrayBuffer | undefined)[]} */
    this.inputs = [];
    /** @type {ReadyLaunch[][]} */
    this.batches = [];
  }

  async prepare() {
    const { gpu, plan } = this;
    this.buffers = plan.buffers.map(({ cells }) => gpu.buffer(cells));
    this.inputs = await Promise.all(plan.buffers.map(contentsOf));
    this.upload();
    for (const batch of plan.batches) {
      const ready = [];
      for (const launch of batch) {
        const pipeline = await gpu.pipeline(plan.sources[launch.source], launch);
        const sizes = gpu.buffer(launch.sizes.length, UNIFORM | COPY_DST);
        this.buffers.push(sizes);
        gpu.device.queue.writeBuffer(sizes, 0, new Uint32Array(launch.sizes));
        const entries = launch.bindings.map((each) => ({ binding: each.number, resource: { buffer: this.buffers[each.buffer] } }));
        entries.push({ binding: 0, resource: { buffer: sizes } });
        const group = gpu.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
        ready.push({ pipeline, group, blocks: launch.blocks });
      }
      this.batches.push(ready);
    }
  }

  upload() {
    this.inputs.forEach((bytes, index) => bytes && this.gpu.device.queue.writeBuffer(this.buffers[index], 0, bytes));
  }

  /** The commands for `Gpu.run`. Repeat only short work, because a repeat stays within its batch. */
  encode(repeats = 1) {
    return this.batches.map((launches) => this.gpu.batch(Array(repeats).fill(launches).flat()));
  }

  /** The bytes of each result, by name. @returns {Promise<Record<string, ArrayBuffer>>} */
  async download() {
    const reads = Object.entries(this.plan.results).map(async ([name, index]) => {
      const { cells } = this.plan.buffers[index];
      const readable = this.gpu.buffer(cells, MAP_READ | COPY_DST);
      this.gpu.device.queue.submit([this.gpu.copy(this.buffers[index], readable).finish()]);
      await readable.mapAsync(MAP_READ);
      const bytes = readable.getMappedRange().slice(0, cells * CELL_BYTES);
      readable.destroy();
      return [name, bytes];
    });
    return Object.fromEntries(await Promise.all(reads));
  }

  destroy() {
    for (const buffer of this.buffers) buffer.destroy();
  }
}

/** @param {PlannedBuffer} buffer */
async function contentsOf({ cells, data, seed, scale = 1 }) {
  if (seed !== undefined) return seededValues(cells, seed, scale).buffer;
  if (data === undefined) return undefined;
  const deflated = new Blob([Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0))]);
  return new Response(deflated.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

/** The same numbers as `seeded` in browser.py. @param {number} cells @param {number} seed @param {number} scale */
function seededValues(cells, seed, scale) {
  const values = new Float32Array(cells);
  const step = Math.fround(scale / 2 ** 31);
  for (let cell = 0; cell < cells; cell++) {
    let bits = cell + Math.imul(seed, 0x9e3779b9);
    for (let round = 0; round < 2; round++) bits = Math.imul(bits ^ (bits >>> 16), 0x45d9f3b);
    values[cell] = Math.fround(bits) * step;
  }
  return values;
}
