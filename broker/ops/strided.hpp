#pragma once

#include <cstdint>

#include "broker/ops/portable.hpp"

namespace fgpu::ops {

/// One side of a box. All three are multiples of the word.
struct Strided {
  std::uint8_t* start;
  std::uint64_t row_bytes;
  std::uint64_t slice_bytes;
};

/// Copies or fills a box, in words.
struct StridedArguments {
  Strided to;
  /// With no start, `to` is filled with the pattern's first bytes.
  Strided from;
  std::uint64_t count;
  std::uint64_t width;
  std::uint64_t height;
  std::uint64_t pattern;
  /// 1, 2, 4 or 8.
  std::uint32_t word_bytes;
};

template <typename Word>
FGPU_PORTABLE void move_word(const StridedArguments& box, std::uint64_t i) {
  const std::uint64_t row = i / box.width;
  const std::uint64_t slice = row / box.height;
  const auto word_of = [&](const Strided& side) {
    return reinterpret_cast<Word*>(side.start + slice * side.slice_bytes +
                                   row % box.height * side.row_bytes) +
           i % box.width;
  };
  *word_of(box.to) = box.from.start != nullptr ? *word_of(box.from) : static_cast<Word>(box.pattern);
}

FGPU_PORTABLE void apply(const StridedArguments& box, std::uint64_t i) {
  switch (box.word_bytes) {
    case 1:
      return move_word<std::uint8_t>(box, i);
    case 2:
      return move_word<std::uint16_t>(box, i);
    case 4:
      return move_word<std::uint32_t>(box, i);
    default:
      return move_word<std::uint64_t>(box, i);
  }
}

}  // namespace fgpu::ops
