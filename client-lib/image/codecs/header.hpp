#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "protocol/bytes.hpp"

// Image files, read and written in the worker. Any function here may be called from any thread, and across a
// fork. A fault in a file is Status::bad_image; a fault in the call is Status::invalid_argument.
namespace fgpu::codecs {

enum class Format : std::uint8_t { jpeg, png, webp };

/// Pixels in memory: 8 bits a channel, alpha not premultiplied, rows dense. The value counts the channels.
enum class Mode : std::uint8_t { grey = 1, rgb = 3, rgba = 4 };

/// What a file's samples are, before decoding. YCbCr counts as RGB, and YCCK as CMYK.
enum class ColourSpace : std::uint8_t { grey, rgb, cmyk };

constexpr std::size_t channels(Mode mode) { return static_cast<std::size_t>(mode); }

/// "JPEG", "PNG" or "WebP".
std::string_view name_of(Format format);

/// Each is empty where there is none.
struct Metadata {
  Bytes icc;
  Bytes exif;  ///< Starts with its TIFF header, not with "Exif".
  Bytes xmp;
};

struct Header {
  Format format = Format::jpeg;
  std::uint32_t width = 0;  ///< As stored, before the orientation is applied. Never 0.
  std::uint32_t height = 0;
  Mode mode = Mode::rgb;  ///< After decoding.
  ColourSpace stored_space = ColourSpace::rgb;
  int orientation = 1;  ///< EXIF's 1 to 8.
  Metadata metadata;

  /// Cannot overflow: probe() refuses a picture that no buffer could hold.
  [[nodiscard]] std::size_t decoded_bytes() const { return std::size_t{width} * height * channels(mode); }
};

inline constexpr std::uint64_t kDefaultMaxPixels = 256'000'000;

/// Tells the format by content and reads the header, but none of the pixels, so a file that passes may yet
/// prove damaged. Refuses other formats by name. Damaged metadata counts as absent.
Header probe(ByteView file, std::uint64_t max_pixels = kDefaultMaxPixels);

}  // namespace fgpu::codecs
