#pragma once

#include <string>
#include <vector>

#include "client-lib/image/codecs/decode.hpp"
#include "client-lib/image/codecs/encode.hpp"

// Small files for the codecs' tests and their fuzzer.
namespace fgpu::test {

using codecs::Colour;
using codecs::Format;
using codecs::Mode;

inline constexpr std::uint32_t kWidth = 37;
inline constexpr std::uint32_t kHeight = 21;

/// kWidth x kHeight pixels of gradients with some noise.
Bytes sample_pixels(std::size_t channels);
Bytes encoded(Mode mode, const codecs::EncodeOptions& options);
Bytes decoded(ByteView file, Colour colour = Colour::as_stored);

/// What encode() has no option for.
struct JpegRecipe {
  enum Space : std::uint8_t { ycbcr, rgb, cmyk, ycck } space = ycbcr;
  int horizontal = 2;
  int vertical = 2;
  unsigned restart_interval = 0;
  bool progressive = false;
  bool scan_per_channel = false;
  bool arithmetic = false;
};

Bytes made_by_libjpeg(const JpegRecipe& recipe);

/// A file of each kind that has code of its own, some with metadata.
std::vector<Bytes> sample_files();

Bytes exif_with_orientation(int orientation, bool big_endian);

enum class KnownProfile : std::uint8_t { srgb, display_p3, linear_grey };
Bytes profile_bytes(KnownProfile which);

/// Where `part` first is. Throws if it is nowhere.
std::size_t offset_of(ByteView file, std::string_view part);
Bytes spliced(Bytes file, std::size_t offset, std::size_t removed_bytes, ByteView inserted);
Bytes jpeg_segment(std::uint8_t marker, ByteView payload);
Bytes png_chunk(std::string_view type, ByteView data);

/// The message of the bad_image error from probe() and decode(), or "accepted". Any other error passes
/// through.
std::string refusal(ByteView file);

}  // namespace fgpu::test
