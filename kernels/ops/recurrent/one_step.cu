// Large hidden sizes: w_hh no longer fits in registers, so cuBLAS multiplies by it and these do the rest of
// a step, one thread a unit. h and c (or their gradients) have one row a rank, longest sequence first.
#include "cells.cuh"

// `products` is h @ w_hh.T for the sequences still running.
template <class T, class Cell>
__global__ void one_step_forward(const T* __restrict__ a, const T* __restrict__ products,
                                 const T* __restrict__ b_ih, const T* __restrict__ b_hh,
                                 const Index* __restrict__ order, const Index* __restrict__ offsets,
                                 T* __restrict__ h, T* __restrict__ c, T* __restrict__ out,
                                 T* __restrict__ gates, Index hidden, bool reverse, Index step,
                                 Index running) {
  constexpr int GATES = Cell::GATES;
  const Place<1> at(hidden);
  const Index rank = at.item;
  if (rank >= running) return;
  const Unit unit = unit_of(rank, at.col, order, offsets, hidden, reverse);

  T from_input[GATES], from_state[GATES], saved[Cell::SAVED];
  unit.read<GATES>(a, unit.row(step), from_input);
  unit.read<GATES>(products, rank, from_state);
#pragma unroll
  for (int g = 0; g < GATES; ++g)
    from_input[g] += b_ih[g * hidden + at.col], from_state[g] += b_hh[g * hidden + at.col];
  const State<T> state = Cell::forward(from_input, from_state, unit.read_state(h, c, rank), saved);
  unit.write_state(h, c, rank, state);
  unit.write<1>(out, unit.row(step), &state.h);
  unit.write<Cell::SAVED>(gates, unit.row(step), saved);
}

// Afterwards cuBLAS adds grad_b_now @ w_hh to grad_h.
template <class T, class Cell>
__global__ void one_step_backward(const T* __restrict__ h0, const T* __restrict__ c0,
                                  const T* __restrict__ out, const T* __restrict__ gates,
                                  const T* __restrict__ grad_out,
                                  const Index* __restrict__ order, const Index* __restrict__ offsets,
                                  T* __restrict__ grad_h, T* __restrict__ grad_c, T* __restrict__ grad_b_now,
                                  T* __restrict__ grad_a, T* __restrict__ grad_b, T* __restrict__ h_prev,
                                  Index hidden, bool reverse, Index step, Index running) {
  constexpr int GATES = Cell::GATES;
  const Place<1> at(hidden);
  const Index rank = at.item;
  if (rank >= running) return;
  const Unit unit = unit_of(rank, at.col, order, offsets, hidden, reverse);

  Record<T, Cell> record;
  record.read(unit, step, gates, out, grad_out, unit.read_state(h0, c0, unit.seq));
  State<T> grad = unit.read_state(grad_h, grad_c, rank);
  grad.h += record.grad_out;
  T to_input[GATES], to_state[GATES];
  unit.write_state(grad_h, grad_c, rank, Cell::backward(record.saved, record.prev, grad, to_input, to_state));
  unit.write<GATES>(grad_b_now, rank, to_state);
  unit.write<GATES>(grad_a, unit.row(step), to_input);
  unit.write<GATES>(grad_b, unit.row(step), to_state);
  unit.write<1>(h_prev, unit.row(step), &record.prev.h);
}
