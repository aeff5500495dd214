#include "client-lib/image/codecs/formats.hpp"

#include "client-lib/image/codecs/decode.hpp"
#include "client-lib/image/codecs/exif.hpp"
#include "client-lib/image/codecs/fields.hpp"
#include "protocol/range.hpp"

namespace fgpu::codecs {
namespace {

Header probe_format(ByteView file, std::uint64_t max_pixels) {
  const Format format = format_of(file);
  if (format == Format::jpeg) {
    return probe_jpeg(file, max_pixels);
  }
  return format == Format::png ? probe_png(file, max_pixels) : probe_webp(file, max_pixels);
}

std::uint32_t max_side(Format format) {
  if (format == Format::jpeg) {
    return kMaxJpegSide;
  }
  return format == Format::png ? kMaxPngSide : kMaxWebpSide;
}

void check_fits_jpeg(std::string_view what, ByteView metadata, std::size_t limit_bytes) {
  if (metadata.size() > limit_bytes) {
    fail(Status::invalid_argument,
         "the {} is {} bytes, and a JPEG holds at most {}; strip the metadata, or write PNG or WebP", what,
         metadata.size(), limit_bytes);
  }
}

}  // namespace

std::string_view name_of(Format format) {
  if (format == Format::jpeg) {
    return "JPEG";
  }
  return format == Format::png ? "PNG" : "WebP";
}

void check_pixel_count(const Header& header, std::uint64_t max_pixels) {
  const std::uint64_t pixels = std::uint64_t{header.width} * header.height;
  const std::uint64_t limit = std::min(max_pixels, kMaxSizeBytes / channels(Mode::rgba));
  if (pixels > limit) {
    fail(Status::bad_image, "the {} is {}x{}, which is {} pixels; max_image_pixels allows {}",
         name_of(header.format), header.width, header.height, pixels, limit);
  }
}

Header probe(ByteView file, std::uint64_t max_pixels) {
  Header header = probe_format(file, max_pixels);
  Bytes& exif = header.metadata.exif;
  // Only JPEG calls for this prefix, but some programs write it in the other formats too.
  if (starts_with(exif, kExifPrefix)) {
    exif.erase(exif.begin(), exif.begin() + kExifPrefix.size());
  }
  header.orientation = exif_orientation(exif);
  return header;
}

void fail_header_mismatch() {
  fail(Status::bad_image, "the image does not match its header; were its bytes changed after it was opened?");
}

void decode(ByteView file, const Header& header, std::span<std::uint8_t> pixels, Colour colour) {
  if (pixels.size() != header.decoded_bytes()) {
    fail(Status::invalid_argument, "the image decodes to {} bytes, but the memory for it is {}",
         header.decoded_bytes(), pixels.size());
  }
  auto profile = colour == Colour::as_stored ? nullptr : transform_for(header);
  if (profile && profile->matrix() && colour == Colour::leave_matrix) {
    profile = nullptr;
  }
  if (header.stored_space == ColourSpace::cmyk) {
    decode_jpeg(file, header, pixels, profile.get());
    return;
  }
  if (header.format == Format::jpeg) {
    decode_jpeg(file, header, pixels, nullptr);
  } else if (header.format == Format::png) {
    decode_png(file, header, pixels);
  } else {
    decode_webp(file, header, pixels);
  }
  if (profile) {
    profile->convert(pixels);
  }
}

void check_encodable(std::uint32_t width, std::uint32_t height, Mode mode, const EncodeOptions& options) {
  const std::uint32_t limit = max_side(options.format);
  if (width == 0 || height == 0 || width > limit || height > limit) {
    fail(Status::invalid_argument, "cannot write {}x{} pixels as {}: each side must be 1 to {}", width,
         height, name_of(options.format), limit);
  }
  if (options.quality && (*options.quality < 0 || *options.quality > 100)) {
    fail(Status::invalid_argument, "quality must be 0 to 100, not {}", *options.quality);
  }
  if (options.compress_level < 0 || options.compress_level > 9) {
    fail(Status::invalid_argument, "compress_level must be 0 to 9, not {}", options.compress_level);
  }
  if (options.format == Format::jpeg) {
    if (mode == Mode::rgba) {
      fail(Status::invalid_argument,
           "a JPEG cannot hold RGBA; flatten the alpha first, or write PNG or WebP");
    }
    check_fits_jpeg("EXIF data", options.exif, kMaxJpegSegmentBytes - kExifPrefix.size());
    check_fits_jpeg("XMP data", options.xmp, kMaxJpegSegmentBytes - kXmpPrefix.size());
    // Up to 255 segments, each with its number and their count.
    check_fits_jpeg("ICC profile", options.icc, 255 * (kMaxJpegSegmentBytes - kIccPrefix.size() - 2));
  }
}

Bytes encode(const PixelView& pixels, const EncodeOptions& options) {
  check_encodable(pixels.width, pixels.height, pixels.mode, options);
  const std::size_t size_bytes = std::size_t{pixels.width} * pixels.height * channels(pixels.mode);
  if (pixels.bytes.size() != size_bytes) {
    fail(Status::invalid_argument, "{}x{} pixels of {} channels are {} bytes, not {}", pixels.width,
         pixels.height, channels(pixels.mode), size_bytes, pixels.bytes.size());
  }
  EncodeOptions fitted = options;
  const bool stored_grey = pixels.mode == Mode::grey && options.format != Format::webp;
  if (!is_profile_for(options.icc, stored_grey ? ColourSpace::grey : ColourSpace::rgb)) {
    fitted.icc = {};
  }
  if (options.format == Format::jpeg) {
    return encode_jpeg(pixels, fitted);
  }
  return options.format == Format::png ? encode_png(pixels, fitted) : encode_webp(pixels, fitted);
}

}  // namespace fgpu::codecs
