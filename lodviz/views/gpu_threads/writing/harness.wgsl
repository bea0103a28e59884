// The browser puts this after your code. CHECKED is true on Run, and false while a kernel is timed.

struct Sizes { first_thread: i32, rows: i32, width: i32, sequences: i32, taps: i32, cells: i32 }

@group(0) @binding(0) var<uniform> n: Sizes;
@group(0) @binding(1) var<storage> offsets: array<i32>;
@group(0) @binding(2) var<storage> row_ids: array<i32>;
@group(0) @binding(3) var<storage> x: array<f32>;
@group(0) @binding(4) var<storage> filter_: array<f32>;  // WGSL reserves the word `filter`
@group(0) @binding(5) var<storage> grad_out: array<f32>;
@group(0) @binding(6) var<storage, read_write> stored_cells: array<f32>;
// Two numbers for each cell: the last thread to store it, and any other. Each is 1 + the thread, or 0.
@group(0) @binding(7) var<storage, read_write> cell_writers: array<atomic<i32>>;
// Three numbers for each kind of fault: how often it happened, the first thread, and its cell or line.
@group(0) @binding(8) var<storage, read_write> thread_faults: array<atomic<i32>>;

const NO_SUCH_CELL = 0;
const ENDLESS_LOOP = 3;

var<private> this_thread: i32;
var<private> turns_taken: i32;

@compute @workgroup_size(64)
fn start_thread(@builtin(global_invocation_id) id: vec3u) {
  this_thread = n.first_thread + i32(id.x);
  if CHECKED && atomicLoad(&thread_faults[ENDLESS_LOOP]) > 0 { return; }
  kernel(this_thread);
}

// In a real kernel this is just `out[cell] = value`. Here it also notes which thread did it.
fn store(cell: i32, value: f32) {
  if CHECKED {
    if cell < 0 || cell >= n.cells {
      note_fault(NO_SUCH_CELL, cell);
      return;
    }
    let before = atomicExchange(&cell_writers[2 * cell], this_thread + 1);
    if before != 0 && before != this_thread + 1 { atomicStore(&cell_writers[2 * cell + 1], before); }
  }
  stored_cells[cell] = value;
}

// A browser cannot stop a running kernel. So every loop calls this at each turn, and returns if it is true.
fn looped_too_long(line: i32) -> bool {
  turns_taken++;
  if turns_taken == MOST_TURNS { note_fault(ENDLESS_LOOP, line); }
  return turns_taken >= MOST_TURNS;
}

fn note_fault(kind: i32, place: i32) {
  if atomicAdd(&thread_faults[kind], 1) == 0 {
    atomicStore(&thread_faults[kind + 1], this_thread);
    atomicStore(&thread_faults[kind + 2], place);
  }
}
