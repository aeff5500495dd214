#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/range.hpp"

namespace fgpu::codecs {

/// A component's sampling factors: 4:2:0 is {2, 2}, {1, 1}, {1, 1}.
struct Sampling {
  std::uint8_t horizontal = 1;
  std::uint8_t vertical = 1;

  friend constexpr bool operator==(Sampling, Sampling) = default;
};

struct JpegLayout {
  /// Up to and including the first image's end marker.
  std::size_t size_bytes = 0;

  /// Baseline, with its own tables and one scan, and grey or YCbCr even without its APPn segments.
  bool suits_hardware = false;

  int components = 0;
  std::array<Sampling, 4> sampling{};

  /// Joined in order, these are the first image without its APPn and COM segments or any stray bytes between
  /// segments. Filled only if `suits_hardware`.
  std::vector<Range> bare_ranges;
  std::size_t bare_bytes = 0;
};

/// Walks a JPEG's markers to its end without decoding it. Throws bad_image, with the cause, if it is
/// truncated or its structure is damaged. Damage to the coded bits themselves shows only in decoding.
JpegLayout inspect_jpeg(ByteView file);

}  // namespace fgpu::codecs
