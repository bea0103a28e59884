// A thread for each cell of the result walks down one column of one sequence.
// A long sequence would keep its few threads busy for ever, so webgpu.py pools its pieces first.

const SUM = 0;
const MEAN = 1;
const SQRT = 2;
const MAX = 3;
const FIRST = 4;
const LAST = 5;

struct Sizes {
  first_thread: i32,  // set by the launcher, which cuts a very large launch into several
  sequences: i32,
  rows: i32,
  width: i32,
  mode: i32,
}

@group(0) @binding(0) var<uniform> n: Sizes;
@group(0) @binding(1) var<storage> offsets: array<i32>;
@group(0) @binding(2) var<storage> lengths: array<i32>;  // of the sequences before any was cut into pieces
@group(0) @binding(3) var<storage> x: array<f32>;
@group(0) @binding(4) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(64)
fn forward(@builtin(global_invocation_id) thread: vec3u) {
  let cell = n.first_thread + i32(thread.x);
  let seq = cell / n.width;
  let col = cell % n.width;
  if seq >= n.sequences { return; }  // threads come in whole blocks, so the last block has some to spare

  var start = offsets[seq];
  var end = offsets[seq + 1];
  if start == end {
    out[cell] = 0.0;
    return;
  }
  if n.mode == FIRST { end = start + 1; }
  if n.mode == LAST { start = end - 1; }

  var total = x[start * n.width + col];
  for (var row = start + 1; row < end; row++) {
    let value = x[row * n.width + col];
    if n.mode != MAX { total += value; }
    else if rank(value) > rank(total) { total = value; }
  }
  out[cell] = divided(total, seq);
}

fn divided(total: f32, seq: i32) -> f32 {
  if n.mode == MEAN { return total / f32(lengths[seq]); }
  if n.mode == SQRT { return total / sqrt(f32(lengths[seq])); }
  return total;
}

// A whole number that orders floats, with NaN above them all so that a maximum keeps it. It is made from the
// bits, because WGSL promises nothing about comparing NaN or infinity.
fn rank(value: f32) -> i32 {
  let bits = bitcast<i32>(value);
  let size = bits & 0x7fffffff;
  if size > 0x7f800000 { return 0x7fffffff; }
  return select(size, -size, bits < 0);
}

@group(0) @binding(5) var<storage> row_ids: array<i32>;  // the sequence that each row belongs to
@group(0) @binding(6) var<storage> largest: array<f32>;
@group(0) @binding(7) var<storage, read_write> claims: array<atomic<i32>>;
@group(0) @binding(8) var<storage> winners: array<i32>;  // the claims, once all are in
@group(0) @binding(9) var<storage> grad_out: array<f32>;
@group(0) @binding(10) var<storage, read_write> grad_x: array<f32>;

// Among equal maxima the earliest takes the gradient. Each puts in a claim, and an earlier row's is higher.
@compute @workgroup_size(64)
fn find_winners(@builtin(global_invocation_id) thread: vec3u) {
  let cell = n.first_thread + i32(thread.x);
  let row = cell / n.width;
  if row >= n.rows { return; }

  let pooled = row_ids[row] * n.width + cell % n.width;
  if rank(x[cell]) == rank(largest[pooled]) { atomicMax(&claims[pooled], n.rows - row); }
}

// A thread for each cell of grad_x, so the work is even whatever the lengths.
@compute @workgroup_size(64)
fn backward(@builtin(global_invocation_id) thread: vec3u) {
  let cell = n.first_thread + i32(thread.x);
  let row = cell / n.width;
  if row >= n.rows { return; }

  let seq = row_ids[row];
  let pooled = seq * n.width + cell % n.width;
  var used = true;
  if n.mode == FIRST { used = row == offsets[seq]; }
  if n.mode == LAST { used = row == offsets[seq + 1] - 1; }
  if n.mode == MAX { used = winners[pooled] == n.rows - row; }
  grad_x[cell] = select(0.0, divided(grad_out[pooled], seq), used);
}
