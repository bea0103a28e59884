// The scores are made a tile at a time and never stored, with a running softmax as on the CPU. Each result
// has a launch of its own, in which a block gathers all that its rows receive. That computes the scores
// more than once, but no two threads write the same cell, so no atomics are needed.
#include "tile.cuh"

template <class T>
__global__ void attend(const T* __restrict__ q, const T* __restrict__ k, const T* __restrict__ v,
                       const Index* __restrict__ first, const Index* __restrict__ stop, T* __restrict__ out,
                       T* __restrict__ largest, T* __restrict__ total, Index rows, Index heads,
                       Index key_heads, Index width, Index value_width, Index slabs, T scale, bool add) {
  __shared__ Shared<T> shared;
  Tile<T> tile(shared, first, stop, rows, heads, slabs);
  const Index key_head = tile.head / (heads / key_heads);
  const Head<T> queries(q, tile.head, heads, width), keys(k, key_head, key_heads, width, scale);
  const Head<T> values(v, key_head, key_heads, value_width);
  const T hidden = Max::nothing<T>();

  T sums[ROWS][SLAB / TEAM] = {}, cells[ROWS][CELLS];
  auto row_largest = Pack<T, ROWS>::filled(hidden), row_total = Pack<T, ROWS>::filled(0);
  for (Index start = tile.low; start < tile.high; start += OTHERS) {
    tile.meet(start, first, stop);
    tile.dots(cells, queries, keys);
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      T now = row_largest.lane[i], powers = 0;
#pragma unroll
      for (int j = 0; j < CELLS; ++j) now = Max::combine(now, cells[i][j] = tile.sees(i, j) ? cells[i][j] : hidden);
      now = across_team<Max>(now, TEAM);
      const T shift = now == hidden ? 0 : now;  // No key yet, and -inf - -inf would be NaN.
#pragma unroll
      for (int j = 0; j < CELLS; ++j) powers += cells[i][j] = exp(cells[i][j] - shift);
      // What was summed under a smaller largest score shrinks to match.
      const T earlier = row_total.lane[i] * exp(row_largest.lane[i] - shift);
      row_total.lane[i] = earlier + across_team<Sum>(powers, TEAM);
      row_largest.lane[i] = now;
      // `sums` is always the weighted mean of the values so far. Their plain sum could overflow.
      const T share = row_total.lane[i] == 0 ? 0 : 1 / row_total.lane[i];
#pragma unroll
      for (int j = 0; j < CELLS; ++j) cells[i][j] *= share;
#pragma unroll
      for (int j = 0; j < SLAB / TEAM; ++j) sums[i][j] *= earlier * share;
    }
    tile.add_weighted(sums, cells, values);
  }

#pragma unroll
  for (int i = 0; i < ROWS; ++i) {
    const Index row = tile.row(i);
    if (row >= rows) continue;
    const bool blind = first[row] == stop[row];
    // If all its scores are -inf, a query's weights are 0 / 0, as in the reference.
#pragma unroll
    for (int j = 0; j < SLAB / TEAM; ++j) sums[i][j] *= blind ? 0 : row_total.lane[i] / row_total.lane[i];
    if (tile.slab > 0 || tile.member > 0) continue;
    if (largest) largest[row * heads + tile.head] = blind ? 0 : row_largest.lane[i];
    if (total) total[row * heads + tile.head] = row_total.lane[i];
  }
  tile.write(sums, out, heads, value_width, add);
}

// The reference's average over a query's keys is out . grad_out, which needs no key. One team a query.
template <class T>
__global__ void average_of_grad_weights(const T* __restrict__ out, const T* __restrict__ grad_out,
                                        T* __restrict__ average, Index queries, Index value_width) {
  const Index query = thread_number() / TEAM;
  T sum = 0;
  for (Index col = threadIdx.x % TEAM; query < queries && col < value_width; col += TEAM)
    sum += out[query * value_width + col] * grad_out[query * value_width + col];
  sum = across_team<Sum>(sum, TEAM);
  if (query < queries && threadIdx.x % TEAM == 0) average[query] = sum;
}

enum { GRAD_Q, GRAD_K, GRAD_V };

// For GRAD_Q the tile's own rows are queries. Otherwise they are keys, and `first` and `stop` count queries.
template <class T, int WANTED>
__global__ void attend_backward(const T* __restrict__ q, const T* __restrict__ k, const T* __restrict__ v,
                                const T* __restrict__ grad_out, const T* __restrict__ largest,
                                const T* __restrict__ total, const T* __restrict__ average,
                                const Index* __restrict__ first, const Index* __restrict__ stop,
                                T* __restrict__ grad, Index rows, Index heads, Index key_heads, Index width,
                                Index value_width, Index slabs, T scale, bool add) {
  constexpr bool BY_QUERY = WANTED == GRAD_Q;
  __shared__ Shared<T> shared;
  const Index group = heads / key_heads, own_heads = BY_QUERY ? heads : key_heads;
  Tile<T> tile(shared, first, stop, rows, own_heads, slabs);
  const Index key_head = BY_QUERY ? tile.head / group : tile.head;
  const Head<T> keys(k, key_head, key_heads, width, scale), values(v, key_head, key_heads, value_width);

  T sums[ROWS][SLAB / TEAM] = {}, cells[ROWS][CELLS], grad_weights[ROWS][CELLS];
  // A key head gathers from every query head of its group.
  const Index first_head = BY_QUERY ? tile.head : key_head * group;
  for (Index head = first_head; head < first_head + (BY_QUERY ? 1 : group); ++head) {
    const Head<T> queries(q, head, heads, width), grads(grad_out, head, heads, value_width);
    for (Index start = tile.low; start < tile.high; start += OTHERS) {
      tile.meet(start, first, stop);
      tile.dots(cells, BY_QUERY ? queries : keys, BY_QUERY ? keys : queries);
      if (WANTED != GRAD_V) tile.dots(grad_weights, BY_QUERY ? grads : values, BY_QUERY ? values : grads);
      tile.for_cells([&](int i, int j) {
        if (!tile.sees(i, j)) return;
        const Index query = (BY_QUERY ? tile.row(i) : tile.other(j)) * heads + head;
        cells[i][j] = exp(cells[i][j] - largest[query]) / total[query];
        if (WANTED != GRAD_V) cells[i][j] *= grad_weights[i][j] - average[query];
      });
      if (WANTED == GRAD_Q) tile.add_weighted(sums, cells, keys);
      if (WANTED == GRAD_K) tile.add_weighted(sums, cells, Head<T>(q, head, heads, width, scale));
      if (WANTED == GRAD_V) tile.add_weighted(sums, cells, grads);
    }
  }
  tile.write(sums, grad, own_heads, WANTED == GRAD_V ? value_width : width, add);
}
