#pragma once

#include <cstdint>
#include <optional>

#include "client-lib/image/codecs/header.hpp"

namespace fgpu::codecs {

struct PixelView {
  ByteView bytes;
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  Mode mode = Mode::rgb;
};

enum class Subsampling : std::uint8_t { s444, s422, s420 };

/// The defaults are Pillow's. A format ignores the options of the others.
struct EncodeOptions {
  Format format = Format::jpeg;
  std::optional<int> quality;                   ///< 0 to 100. JPEG's default is 75, and WebP's 80.
  Subsampling subsampling = Subsampling::s420;  ///< JPEG.
  bool progressive = false;                     ///< JPEG.
  bool optimize = false;                        ///< JPEG: Huffman tables made for this picture.
  int compress_level = 6;                       ///< PNG: 0 to 9.
  bool lossless = false;                        ///< WebP. `quality` is then the effort.

  /// Embedded where not empty. A profile that is damaged, or not for the pixels' colour space, is left out.
  ByteView icc;
  ByteView exif;
  ByteView xmp;
};

/// Throws what encode() would throw for these options and this shape, before the pixels exist. JPEG takes no
/// RGBA.
void check_encodable(std::uint32_t width, std::uint32_t height, Mode mode, const EncodeOptions& options);

Bytes encode(const PixelView& pixels, const EncodeOptions& options);

}  // namespace fgpu::codecs
