#pragma once

#include <compare>
#include <memory>

#include "client-lib/image/node.hpp"
#include "forkgpu/image.h"

namespace fgpu::image {

/// One axis of a resize: the part from `start` to `end` of `from_length` pixels becomes `to_length`.
struct Resampling {
  /// The most input pixels that an output pixel needs, rounded up as a Resample requires.
  [[nodiscard]] std::uint32_t taps() const;

  /// A range of the input that has all that any output pixel needs.
  [[nodiscard]] Rows needed() const;

  [[nodiscard]] std::uint64_t table_bytes() const {
    return std::uint64_t{to_length} * (taps() + 1) * sizeof(std::int32_t);
  }

  friend auto operator<=>(const Resampling&, const Resampling&) = default;

  fgpu_image_filter filter;
  std::uint32_t from_length;
  std::uint32_t to_length;
  float start;
  float end;
  /// The step's input lacks this many pixels at its start.
  std::uint32_t skipped = 0;
};

/// The weights that give Pillow's bytes, laid out as protocol/ops/image_tables.hpp says.
Bytes make_table(const Resampling& axis);

/// The same, from a cache that the process's threads share.
std::shared_ptr<const Bytes> cached_table(const Resampling& axis);

}  // namespace fgpu::image
