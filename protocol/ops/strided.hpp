#pragma once

#include <string_view>

#include "protocol/range.hpp"
#include "wire/job_generated.h"

namespace fgpu {

[[nodiscard]] inline bool is_empty(const wire::Box& box) {
  return box.width_bytes() == 0 || box.height() == 0 || box.depth() == 0;
}

/// From the first byte of a box that is not empty to its last. Throws, naming `what`, if its rows or slices
/// overlap, so a box never has more bytes than it spans.
inline std::uint64_t span_bytes(const wire::Box& box, const wire::Pitch& pitch, std::string_view what) {
  const auto stack = [&](std::uint64_t count, std::uint64_t part_bytes, std::uint64_t step_bytes,
                         std::string_view parts) {
    if (count == 1) {
      return part_bytes;
    }
    if (step_bytes < part_bytes) {
      fail(Status::invalid_argument, "{} has {} of {} bytes that start only {} bytes apart", what, parts,
           part_bytes, step_bytes);
    }
    return checked_size(checked_size(count - 1, step_bytes) + part_bytes, 1);
  };
  if (is_empty(box)) {
    fail(Status::invalid_argument, "{} is an empty box", what);
  }
  const std::uint64_t slice_bytes =
      stack(box.height(), checked_size(box.width_bytes(), 1), pitch.row_bytes(), "rows");
  return stack(box.depth(), slice_bytes, pitch.slice_bytes(), "slices");
}

}  // namespace fgpu
