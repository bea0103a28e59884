// A block of threads takes one sequence through its steps, with a thread for each hidden unit.
// Sequences run side by side, but steps cannot: every unit needs all of the last step's h.
//
// As in the reference, `a` is what the input adds to each gate and `b` what the previous state adds.
// No state goes into `a`, so product.wgsl has made it for all rows at once.

const RNN = 1;  // a cell is known by its number of gates
const GRU = 3;
const LSTM = 4;

struct Sizes {
  first_thread: i32,  // set by the launcher, which cuts a very large launch into several
  rows: i32, hidden: i32, cell: i32, reverse: i32,
  first_step: i32, end_step: i32,  // a long sequence takes several launches
  kept: i32,  // numbers that each unit saves at each step for the backward pass
}

struct Sequence { seq: i32, start: i32, length: i32 }

@group(0) @binding(0) var<uniform> n: Sizes;
@group(0) @binding(1) var<storage> longest_first: array<Sequence>;
@group(0) @binding(2) var<storage> a: array<f32>;
@group(0) @binding(3) var<storage> w_hh: array<f32>;
@group(0) @binding(4) var<storage> b_hh: array<f32>;
@group(0) @binding(5) var<storage, read_write> h: array<f32>;  // h0 before the first launch, h_n after the last
@group(0) @binding(6) var<storage, read_write> c: array<f32>;
@group(0) @binding(7) var<storage, read_write> out: array<f32>;
@group(0) @binding(8) var<storage, read_write> gates: array<f32>;

@compute @workgroup_size(64)
fn forward(@builtin(workgroup_id) block: vec3u, @builtin(local_invocation_index) thread: u32) {
  let own = longest_first[n.first_thread / 64 + i32(block.x)];
  for (var step = n.first_step; step < min(n.end_step, own.length); step++) {
    let row = row_at(own, step);
    for (var col = i32(thread); col < n.hidden; col += 64) {
      out[row * n.hidden + col] = unit_forward(own.seq, row, col);
    }
    storageBarrier();  // no thread changes h while another still reads it...
    for (var col = i32(thread); col < n.hidden; col += 64) {
      h[own.seq * n.hidden + col] = out[row * n.hidden + col];
    }
    storageBarrier();  // ...and none reads it before all have written
  }
}

// One hidden unit, one step: its new h.
fn unit_forward(seq: i32, row: i32, col: i32) -> f32 {
  var own_a: array<f32, 4>;
  var b: array<f32, 4>;
  for (var gate = 0; gate < n.cell; gate++) {
    let weights = gate * n.hidden + col;
    var total = b_hh[weights];
    for (var k = 0; k < n.hidden; k++) { total += w_hh[weights * n.hidden + k] * h[seq * n.hidden + k]; }
    own_a[gate] = a[at(row, n.cell, gate, col)];
    b[gate] = total;
  }
  if n.cell == RNN { return squash(own_a[0] + b[0]); }

  let unit = seq * n.hidden + col;
  if n.cell == GRU {
    let r = sigmoid(own_a[0] + b[0]);
    let z = sigmoid(own_a[1] + b[1]);
    let candidate = squash(own_a[2] + r * b[2]);
    save(row, col, array(r, z, candidate, b[2], 0.0));
    return (1.0 - z) * candidate + z * h[unit];
  }
  let i = sigmoid(own_a[0] + b[0]);
  let f = sigmoid(own_a[1] + b[1]);
  let g = squash(own_a[2] + b[2]);
  let o = sigmoid(own_a[3] + b[3]);
  c[unit] = f * c[unit] + i * g;
  save(row, col, array(i, f, g, o, c[unit]));
  return o * squash(c[unit]);
}

fn save(row: i32, col: i32, given: array<f32, 5>) {
  var values = given;
  for (var part = 0; part < n.kept; part++) { gates[at(row, n.kept, part, col)] = values[part]; }
}

fn row_at(own: Sequence, step: i32) -> i32 {
  return own.start + select(step, own.length - 1 - step, n.reverse == 1);
}

// A cell of an array whose rows are `parts` parts, each `hidden` wide.
fn at(row: i32, parts: i32, part: i32, col: i32) -> i32 { return (row * parts + part) * n.hidden + col; }

// WGSL promises nothing about a built-in or a comparison that is given NaN or infinity, and some GPUs make
// NaN of tanh(100) and of exp(100). So such values are found by their bits, and never reach a built-in.
fn squash(value: f32) -> f32 {
  if isnan(value) { return value; }
  if size_exceeds(value, 15.0) { return select(1.0, -1.0, is_negative(value)); }
  return tanh(value);
}

fn sigmoid(value: f32) -> f32 {
  if isnan(value) { return value; }
  if size_exceeds(value, 80.0) { return select(1.0, 0.0, is_negative(value)); }
  return 1.0 / (1.0 + exp(-value));
}

// Without the sign bit, a larger float has larger bits. Infinity comes after every number, and NaN last.
fn size_bits(value: f32) -> u32 { return bitcast<u32>(value) & 0x7fffffffu; }
fn size_exceeds(value: f32, limit: f32) -> bool { return size_bits(value) > size_bits(limit); }
fn isnan(value: f32) -> bool { return size_bits(value) > 0x7f800000u; }
fn is_negative(value: f32) -> bool { return bitcast<i32>(value) < 0; }

// The backward pass walks the same steps the other way. It leaves grad_a for every row, and product.wgsl
// makes the gradients of x and of the weights from that.

@group(0) @binding(9) var<storage> saved: array<f32>;  // the gates; for a plain RNN, its output
@group(0) @binding(10) var<storage> previous: array<f32>;  // h_prev for a GRU, c_prev for an LSTM
@group(0) @binding(11) var<storage> grad_out: array<f32>;
@group(0) @binding(12) var<storage, read_write> grad_h: array<f32>;
@group(0) @binding(13) var<storage, read_write> grad_c: array<f32>;
@group(0) @binding(14) var<storage, read_write> grad_a: array<f32>;

@compute @workgroup_size(64)
fn backward(@builtin(workgroup_id) block: vec3u, @builtin(local_invocation_index) thread: u32) {
  let own = longest_first[n.first_thread / 64 + i32(block.x)];
  for (var step = min(n.end_step, own.length) - 1; step >= n.first_step; step--) {
    let row = row_at(own, step);
    for (var col = i32(thread); col < n.hidden; col += 64) { unit_backward(own.seq, row, col); }
    storageBarrier();  // every unit fed every gate, so it needs the whole row of grad_a
    for (var col = i32(thread); col < n.hidden; col += 64) {
      var total = grad_h[own.seq * n.hidden + col];
      for (var gate = 0; gate < n.cell * n.hidden; gate++) {
        total += w_hh[gate * n.hidden + col] * grad_b_at(row, gate);
      }
      grad_h[own.seq * n.hidden + col] = total;
    }
  }
}

// Writes this unit's grad_a, and leaves in grad_h and grad_c what reaches the last step past the weights.
fn unit_backward(seq: i32, row: i32, col: i32) {
  let unit = seq * n.hidden + col;
  let cell = row * n.hidden + col;
  // h was used twice, as this row's output and by the next step, so two gradients add.
  let total = grad_out[cell] + grad_h[unit];
  grad_h[unit] = 0.0;
  if n.cell == RNN {
    grad_a[cell] = total * (1.0 - saved[cell] * saved[cell]);
  } else if n.cell == GRU {
    let r = saved[at(row, 4, 0, col)];
    let z = saved[at(row, 4, 1, col)];
    let candidate = saved[at(row, 4, 2, col)];
    let grad_n = total * (1.0 - z) * (1.0 - candidate * candidate);
    grad_a[at(row, GRU, 0, col)] = grad_n * saved[at(row, 4, 3, col)] * r * (1.0 - r);
    grad_a[at(row, GRU, 1, col)] = total * (previous[cell] - candidate) * z * (1.0 - z);
    grad_a[at(row, GRU, 2, col)] = grad_n;
    grad_h[unit] = total * z;
  } else {
    let i = saved[at(row, 5, 0, col)];
    let f = saved[at(row, 5, 1, col)];
    let g = saved[at(row, 5, 2, col)];
    let o = saved[at(row, 5, 3, col)];
    let squashed = squash(saved[at(row, 5, 4, col)]);
    let total_c = grad_c[unit] + total * o * (1.0 - squashed * squashed);
    grad_a[at(row, LSTM, 0, col)] = total_c * g * i * (1.0 - i);
    grad_a[at(row, LSTM, 1, col)] = total_c * previous[cell] * f * (1.0 - f);
    grad_a[at(row, LSTM, 2, col)] = total_c * i * (1.0 - g * g);
    grad_a[at(row, LSTM, 3, col)] = total * squashed * o * (1.0 - o);
    grad_c[unit] = total_c * f;
  }
}

// It equals grad_a, but for a GRU's candidate, whose b was multiplied by r.
fn grad_b_at(row: i32, gate: i32) -> f32 {
  let grad = grad_a[row * n.cell * n.hidden + gate];
  if n.cell != GRU || gate < 2 * n.hidden { return grad; }
  return grad * saved[at(row, 4, 0, gate - 2 * n.hidden)];
}

@group(0) @binding(15) var<storage, read_write> grad_b: array<f32>;

@compute @workgroup_size(64)
fn write_grad_b(@builtin(global_invocation_id) thread: vec3u) {
  let cell = n.first_thread + i32(thread.x);
  let height = n.cell * n.hidden;
  if cell < n.rows * height { grad_b[cell] = grad_b_at(cell / height, cell % height); }
}

@group(0) @binding(16) var<storage> offsets: array<i32>;
@group(0) @binding(17) var<storage> row_ids: array<i32>;
@group(0) @binding(18) var<storage> boot: array<f32>;

// The state that each row's step began with: the last of the `kept` parts of the row before, or the boot state.
@compute @workgroup_size(64)
fn previous_state(@builtin(global_invocation_id) thread: vec3u) {
  let cell = n.first_thread + i32(thread.x);
  let row = cell / n.hidden;
  let col = cell % n.hidden;
  if row >= n.rows { return; }

  let seq = row_ids[row];
  let before = select(row - 1, row + 1, n.reverse == 1);
  if before < offsets[seq] || before >= offsets[seq + 1] { out[cell] = boot[seq * n.hidden + col]; }
  else { out[cell] = saved[at(before, n.kept, n.kept - 1, col)]; }
}
