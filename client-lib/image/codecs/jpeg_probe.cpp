#include <algorithm>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/formats.hpp"
#include "client-lib/image/codecs/jpeg_segments.hpp"

namespace fgpu::codecs {
namespace {

/// Each part starts with its number, from 1, and the count of parts. Empty unless each is there once.
Bytes join_profile(std::vector<ByteView>& parts) {
  std::ranges::sort(parts, {}, [](ByteView part) { return part[0]; });
  Bytes icc;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    if (parts[index][0] != index + 1 || parts[index][1] != parts.size()) {
      return {};
    }
    append(icc, parts[index].subspan(2));
  }
  return icc;
}

void keep_first(Bytes& kept, ByteView payload, std::string_view prefix) {
  if (kept.empty() && starts_with(payload, prefix)) {
    kept = copy_of(payload.subspan(prefix.size()));
  }
}

void describe(const jpeg::Frame& frame, Header& header) {
  header.width = frame.width;
  header.height = frame.height;
  if (frame.count == 1) {
    header.mode = Mode::grey;
    header.stored_space = ColourSpace::grey;
  } else if (frame.count == 4) {
    header.stored_space = ColourSpace::cmyk;
  }
}

}  // namespace

Header probe_jpeg(ByteView file, std::uint64_t max_pixels) {
  Header header{.format = Format::jpeg};
  std::vector<ByteView> profile_parts;
  auto segment = jpeg::read_segment(file, 2);
  for (; segment.marker != jpeg::kScan; segment = jpeg::read_segment(file, segment.end())) {
    if (segment.marker == jpeg::kImageEnd) {
      jpeg::fail_damaged("it ends before any image data", segment.range.start);
    } else if (jpeg::is_frame(segment.marker)) {
      if (header.width != 0) {
        jpeg::fail_damaged("it has a second frame header", segment.range.start);
      }
      describe(jpeg::read_frame(segment), header);
      check_pixel_count(header, max_pixels);
    } else if (segment.marker == jpeg::kApp0 + 1) {
      keep_first(header.metadata.exif, segment.payload, kExifPrefix);
      keep_first(header.metadata.xmp, segment.payload, kXmpPrefix);
    } else if (segment.marker == jpeg::kApp0 + 2 && starts_with(segment.payload, kIccPrefix) &&
               segment.payload.size() >= kIccPrefix.size() + 2 && profile_parts.size() < 256) {
      profile_parts.push_back(segment.payload.subspan(kIccPrefix.size()));
    }
  }
  if (header.width == 0) {
    jpeg::fail_damaged("its image data has no frame header", segment.range.start);
  }
  if (std::max(header.width, header.height) > kMaxJpegSide) {
    fail(Status::bad_image, "the JPEG is {}x{}, and no side past {} can be read", header.width, header.height,
         kMaxJpegSide);
  }
  header.metadata.icc = join_profile(profile_parts);
  return header;
}

}  // namespace fgpu::codecs
