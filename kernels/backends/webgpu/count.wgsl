// The last launch of every batch of commands. If the count comes back short, the system ended a batch early.

@group(0) @binding(0) var<storage, read_write> finished: u32;

@compute @workgroup_size(1)
fn count() { finished += 1u; }
