// Small hidden sizes: one launch takes every sequence through all its steps.
//
// Sequences are independent, so a block takes a group of them from start to end and never waits for another
// block. It has GATES * UNITS threads, and each has two jobs at every step, with a barrier after each:
//
//     as (gate, col)   keep one row of w_hh in registers, and multiply it by every h of the group
//     as (slot, col)   keep one unit of the group's sequence `slot`, and apply the cell to it
//
// So a group is GATES sequences, and the weights are read from memory once, not once a step.
// UNITS is the hidden size rounded up. The spare weights and the spare units are zeros.
#include "cells.cuh"

// Blocks that must fit a multiprocessor's registers together, so that one computes while the other waits.
template <class T>
constexpr int RESIDENT = sizeof(T) == 4 ? 2 : 1;

// A thread's UNITS weights, from matrix[first], matrix[first + stride] and so on.
template <class T, int UNITS>
struct Weights {
  static constexpr int V = 16 / sizeof(T);
  Pack<T, V> packs[UNITS / V];

  __device__ Weights(const T* matrix, int first, int stride, int count) {
#pragma unroll
    for (int k = 0; k < UNITS; ++k) packs[k / V].lane[k % V] = k < count ? matrix[first + k * stride] : 0;
  }

  // The whole warp reads the same pack of `vector`, which shared memory broadcasts in one go.
  __device__ T dot(const T* vector) const {
    Pack<T, V> sums = {};
#pragma unroll
    for (int k = 0; k < UNITS / V; ++k) sums.add_product(packs[k], load<V>(vector + k * V));
    return sums.total();
  }
};

// w_hh_t is w_hh transposed, so that neighbouring threads find their weights side by side.
template <class T, class Cell, int UNITS>
__global__ void __launch_bounds__(Cell::GATES * UNITS, RESIDENT<T>)
    all_steps_forward(const T* __restrict__ a, const T* __restrict__ w_hh_t, const T* __restrict__ b_ih,
                      const T* __restrict__ b_hh, const T* __restrict__ h0, const T* __restrict__ c0,
                      const Index* __restrict__ order, const Index* __restrict__ offsets, T* __restrict__ out,
                      T* __restrict__ gates, T* __restrict__ h_n, T* __restrict__ c_n, Index sequences,
                      int hidden, bool reverse) {
  constexpr int GATES = Cell::GATES, GROUP = GATES;
  __shared__ __align__(16) T h[GROUP][UNITS];
  __shared__ T products[GROUP][GATES][UNITS];

  const int gate = threadIdx.x / UNITS, slot = gate, col = threadIdx.x % UNITS;
  const Index first_rank = Index(blockIdx.x) * GROUP;
  const Index steps = unit_of(first_rank, 0, order, offsets, hidden, reverse).length;
  const Weights<T, UNITS> weights(w_hh_t, gate * hidden + col, GATES * hidden, col < hidden ? hidden : 0);
  const T bias = col < hidden ? b_hh[gate * hidden + col] : 0;

  const bool has_unit = first_rank + slot < sequences && col < hidden;
  Unit unit = {};
  State<T> state = {};
  T input_bias[GATES] = {};
  if (has_unit) {
    unit = unit_of(first_rank + slot, col, order, offsets, hidden, reverse);
    state = unit.read_state(h0, c0, unit.seq);
    unit.read<GATES>(b_ih, 0, input_bias);
  }
  h[slot][col] = state.h;

  for (Index step = 0; step < steps; ++step) {
    // Asked for now, so that it arrives while the products are being worked out.
    T from_input[GATES] = {};
    if (step < unit.length) unit.read<GATES>(a, unit.row(step), from_input);

    __syncthreads();  // Every h of the previous step is in place.
#pragma unroll
    for (int s = 0; s < GROUP; ++s) products[s][gate][col] = weights.dot(h[s]) + bias;
    __syncthreads();  // Every product is in place, and h may be overwritten.

    if (step < unit.length) {
      T from_state[GATES], saved[Cell::SAVED];
#pragma unroll
      for (int g = 0; g < GATES; ++g) from_input[g] += input_bias[g], from_state[g] = products[slot][g][col];
      state = Cell::forward(from_input, from_state, state, saved);
      h[slot][col] = state.h;
      unit.write<1>(out, unit.row(step), &state.h);
      unit.write<Cell::SAVED>(gates, unit.row(step), saved);
    }
  }
  if (has_unit) unit.write_state(h_n, c_n, unit.seq, state);
}

// The same two jobs in the other order. A thread now keeps a column of one gate's block of w_hh.
// It writes grad_a, grad_b and h_prev for every row, and products after the loop make the other gradients.
template <class T, class Cell, int UNITS>
__global__ void __launch_bounds__(Cell::GATES * UNITS, RESIDENT<T>)
    all_steps_backward(const T* __restrict__ w_hh, const T* __restrict__ h0, const T* __restrict__ c0,
                       const T* __restrict__ out, const T* __restrict__ gates, const T* __restrict__ grad_out,
                       const T* __restrict__ grad_h_n, const T* __restrict__ grad_c_n,
                       const Index* __restrict__ order, const Index* __restrict__ offsets,
                       T* __restrict__ grad_a, T* __restrict__ grad_b, T* __restrict__ h_prev,
                       T* __restrict__ grad_h0, T* __restrict__ grad_c0, Index sequences, int hidden,
                       bool reverse) {
  constexpr int GATES = Cell::GATES, GROUP = GATES;
  __shared__ __align__(16) T grad_b_now[GROUP][GATES][UNITS];
  __shared__ T products[GROUP][GATES][UNITS];

  const int gate = threadIdx.x / UNITS, slot = gate, col = threadIdx.x % UNITS;
  const Index first_rank = Index(blockIdx.x) * GROUP;
  const Index steps = unit_of(first_rank, 0, order, offsets, hidden, reverse).length;
  const Weights<T, UNITS> weights(w_hh, gate * hidden * hidden + col, hidden, col < hidden ? hidden : 0);

  const bool has_unit = first_rank + slot < sequences && col < hidden;
  Unit unit = {};
  State<T> boot = {}, grad = {};
  Record<T, Cell> record = {};
  if (has_unit) {
    unit = unit_of(first_rank + slot, col, order, offsets, hidden, reverse);
    boot = unit.read_state(h0, c0, unit.seq);
    grad = unit.read_state(grad_h_n, grad_c_n, unit.seq);
  }
  if (unit.length > 0) record.read(unit, unit.length - 1, gates, out, grad_out, boot);

  for (Index step = steps - 1; step >= 0; --step) {
    T to_input[GATES], to_state[GATES] = {};
    if (step < unit.length) {
      grad.h += record.grad_out;
      grad = Cell::backward(record.saved, record.prev, grad, to_input, to_state);
      unit.write<GATES>(grad_a, unit.row(step), to_input);
      unit.write<GATES>(grad_b, unit.row(step), to_state);
      unit.write<1>(h_prev, unit.row(step), &record.prev.h);
      // Asked for now, so that it arrives while the products are being worked out.
      if (step > 0) record.read(unit, step - 1, gates, out, grad_out, boot);
    }
#pragma unroll
    for (int g = 0; g < GATES; ++g) grad_b_now[slot][g][col] = to_state[g];

    __syncthreads();  // Every grad_b of this step is in place.
#pragma unroll
    for (int s = 0; s < GROUP; ++s) products[s][gate][col] = weights.dot(grad_b_now[s][gate]);
    __syncthreads();  // Every product is in place, and grad_b_now may be overwritten.

    if (step < unit.length) {
#pragma unroll
      for (int g = 0; g < GATES; ++g) grad.h += products[slot][g][col];
    }
  }
  if (has_unit) unit.write_state(grad_h0, grad_c0, unit.seq, grad);
}
