#pragma once

#include <span>

#include "client-lib/image/codecs/encode.hpp"
#include "client-lib/image/codecs/header.hpp"
#include "client-lib/image/codecs/icc_transform.hpp"
#include "protocol/error.hpp"

// Each format's part of probe(), decode() and encode(), which have checked the caller's arguments.
namespace fgpu::codecs {

inline constexpr std::uint32_t kMaxJpegSide = 65'500;
inline constexpr std::uint32_t kMaxPngSide = 1'000'000;
inline constexpr std::uint32_t kMaxWebpSide = 16'383;

/// What a JPEG's APP1 and APP2 segments start with, and how much can follow that in one.
inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};
inline constexpr std::string_view kXmpPrefix{"http://ns.adobe.com/xap/1.0/\0", 29};
inline constexpr std::string_view kIccPrefix{"ICC_PROFILE\0", 12};
inline constexpr std::size_t kMaxJpegSegmentBytes = 65'533;

/// What a PNG's iTXt chunk of XMP starts with.
inline constexpr std::string_view kXmpKeyword{"XML:com.adobe.xmp\0", 18};

/// Throws bad_image for any other format, by name if it is a known one.
Format format_of(ByteView file);

/// These fill in all but the orientation, and call check_pixel_count() as soon as they know the size.
Header probe_jpeg(ByteView file, std::uint64_t max_pixels);
Header probe_png(ByteView file, std::uint64_t max_pixels);
Header probe_webp(ByteView file, std::uint64_t max_pixels);
void check_pixel_count(const Header& header, std::uint64_t max_pixels);

/// `cmyk_profile` may be null.
void decode_jpeg(ByteView file, const Header& header, std::span<std::uint8_t> pixels,
                 const IccTransform* cmyk_profile);
void decode_png(ByteView file, const Header& header, std::span<std::uint8_t> pixels);
void decode_webp(ByteView file, const Header& header, std::span<std::uint8_t> pixels);

/// For a decoder that finds another picture than the header describes.
[[noreturn]] void fail_header_mismatch();

Bytes encode_jpeg(const PixelView& pixels, const EncodeOptions& options);
Bytes encode_png(const PixelView& pixels, const EncodeOptions& options);
Bytes encode_webp(const PixelView& pixels, const EncodeOptions& options);

}  // namespace fgpu::codecs
