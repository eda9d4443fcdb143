// One tile of a product: up to kTileRows rows, by one panel of columns. `Kind` is Bytes or Halves.
//
// `a` is [rows, depth] in lanes, the panel is [depth, kPanel] in lanes, and `sums` is [rows, kPanel]. Rows are read and
// written in whole groups, so both must have room up to a multiple of kTileRows.
#pragma once

#include <type_traits>
#include <utility>

#include "lanes.h"

namespace charas {
namespace {

constexpr int kPanel = 2 * V::size, kTileRows = 32;

#ifdef CHARAS_COMPILE_AMX

constexpr int kStepDepth = 16;

// While it lives, this thread's eight tile registers each have 16 rows of 64 bytes.
struct TileRegisters {
  TileRegisters() {
    alignas(64) static const uint8_t shapes[64] = {1, 0,  0, 0,  0, 0,  0, 0,  0, 0,  0,  0,  0,  0,  0,  0,  64, 0, 64,
                                                   0, 64, 0, 64, 0, 64, 0, 64, 0, 64, 0,  64, 0,  0,  0,  0,  0,  0, 0,
                                                   0, 0,  0, 0,  0, 0,  0, 0,  0, 0,  16, 16, 16, 16, 16, 16, 16, 16};
    _tile_loadconfig(shapes);
  }
  ~TileRegisters() { _tile_release(); }
};

#define CHARAS_TILE_DOT(sums, a, b)            \
  if constexpr (std::is_same_v<Kind, Bytes>) { \
    _tile_dpbusd(sums, a, b);                  \
  } else {                                     \
    _tile_dpbf16ps(sums, a, b);                \
  }

// The vector units are idle while the tiles multiply, so `meanwhile` is called after each step of kStepDepth.
template <class Kind, class Meanwhile>
CHARAS_INLINE void multiply_tile(Rows<const int32_t> a, int64_t rows, const int32_t* panel, int64_t depth,
                                 Rows<int32_t> sums, Meanwhile meanwhile) {
  const bool is_tall = rows > 16;
  __asm__ volatile("" ::: "memory");  // GCC does not know that loading a tile reads memory.
  _tile_zero(0);
  _tile_zero(1);
  if (is_tall) {
    _tile_zero(2);
    _tile_zero(3);
  }
  for (int64_t k = 0; k < depth; k += kStepDepth) {
    _tile_loadd(4, a[0] + k, 4 * a.stride);
    _tile_loadd(6, panel + k * kPanel, 4 * kPanel);
    CHARAS_TILE_DOT(0, 4, 6)
    _tile_loadd(7, panel + k * kPanel + 16, 4 * kPanel);
    CHARAS_TILE_DOT(1, 4, 7)
    if (is_tall) {
      _tile_loadd(5, a[16] + k, 4 * a.stride);
      CHARAS_TILE_DOT(2, 5, 6)
      CHARAS_TILE_DOT(3, 5, 7)
    }
    meanwhile();
  }
  _tile_stored(0, sums[0], 4 * sums.stride);
  _tile_stored(1, sums[0] + 16, 4 * sums.stride);
  if (is_tall) {
    _tile_stored(2, sums[16], 4 * sums.stride);
    _tile_stored(3, sums[16] + 16, 4 * sums.stride);
  }
}

#else

struct TileRegisters {};

// Returns how many rows it took.
template <class Kind, int... row>
CHARAS_INLINE int multiply_in_registers(Rows<const int32_t> a, const int32_t* panel, int64_t depth, Rows<int32_t> sums,
                                        std::integer_sequence<int, row...>) {
  Lanes left[] = {(void(row), spread(0))...}, right[] = {(void(row), spread(0))...};
  for (int64_t k = 0; k < depth; ++k) {
    const Lanes first = load_lanes(panel + k * kPanel), second = load_lanes(panel + k * kPanel + V::size);
    Lanes own;
    ((own = spread(a[row][k]), left[row] = Kind::dot(left[row], own, first),
      right[row] = Kind::dot(right[row], own, second)),
     ...);
  }
  ((store_lanes(sums[row], left[row]), store_lanes(sums[row] + V::size, right[row])), ...);
  return sizeof...(row);
}

template <class Kind, class Meanwhile>
void multiply_tile(Rows<const int32_t> a, int64_t rows, const int32_t* panel, int64_t depth, Rows<int32_t> sums,
                   Meanwhile) {
  int64_t row = 0;
  const auto take = [&](auto group) {
    row += multiply_in_registers<Kind>(a.from(row), panel, depth, sums.from(row), group);
  };
  // As many rows as there are registers for. VNNI needs ten sums or more to hide its latency.
  if constexpr (V::size == 16) {
    while (row + 8 < rows) take(std::make_integer_sequence<int, 12>{});
    if (row + 4 < rows) take(std::make_integer_sequence<int, 8>{});
  } else if constexpr (kCompiling == InstructionSet::avx2_vnni) {
    while (row + 8 < rows) take(std::make_integer_sequence<int, 6>{});
  }
  while (row < rows) take(std::make_integer_sequence<int, 4>{});
}

#endif

}  // namespace
}  // namespace charas
