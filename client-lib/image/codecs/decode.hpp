#pragma once

#include <cstdint>
#include <span>

#include "client-lib/image/codecs/header.hpp"

namespace fgpu::codecs {

/// What decode() does about the file's ICC profile.
enum class Colour : std::uint8_t {
  as_stored,     ///< Ignores it.
  leave_matrix,  ///< Converts to sRGB, unless the profile is of ProfileKind::matrix: the caller applies that.
  srgb,          ///< Converts to sRGB.
};

/// Writes the first frame, in its stored orientation, to `pixels`, which must be header.decoded_bytes() long.
/// `header` is what probe() gave for this file. A JPEG goes through inspect_jpeg() first.
void decode(ByteView file, const Header& header, std::span<std::uint8_t> pixels, Colour colour);

}  // namespace fgpu::codecs
