#include "client-lib/image/codecs/jpeg_segments.hpp"

#include <algorithm>
#include <cstring>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/formats.hpp"

namespace fgpu::codecs::jpeg {
namespace {

constexpr std::uint8_t kImageStart = 0xd8;

[[noreturn]] void refuse(std::string_view kind) {
  fail(Status::bad_image, "the file is {}, which cannot be read; save it as an ordinary JPEG", kind);
}

bool has_length(std::uint8_t marker) {
  return is_metadata(marker) || is_frame(marker) || marker == kHuffmanTables || marker == kArithmeticTables ||
         (marker >= kScan && marker <= kRestartInterval);
}

}  // namespace

void fail_damaged(std::string_view cause, std::size_t offset) {
  fail(Status::bad_image, "the JPEG is damaged: {}, at byte {}", cause, offset);
}

void fail_truncated(ByteView file, std::string_view where) {
  fail(Status::bad_image, "the JPEG is truncated: it ends {}, after {} bytes", where, file.size());
}

std::size_t find_marker(ByteView file, std::size_t offset) {
  while (offset < file.size()) {
    const void* found = std::memchr(&file[offset], 0xff, file.size() - offset);
    if (found == nullptr) {
      break;
    }
    offset = static_cast<const std::uint8_t*>(found) - file.data() + 1;
    while (offset < file.size() && file[offset] == 0xff) {
      ++offset;
    }
    if (offset < file.size() && file[offset] != 0) {
      return offset;
    }
  }
  return file.size();
}

Segment read_segment(ByteView file, std::size_t offset) {
  const std::size_t code = find_marker(file, offset);
  if (code == file.size()) {
    fail_truncated(file, "between segments");
  }
  Segment segment{.marker = file[code], .range = {code - 1, 2}};
  segment.follows_stray_bytes = std::ranges::any_of(file.subspan(offset, code - offset),
                                                    [](std::uint8_t byte) { return byte != 0xff; });
  if (segment.marker == kImageEnd || is_restart(segment.marker)) {
    return segment;
  }
  if (segment.marker == kImageStart) {
    fail_damaged("another image starts before this one has ended", code - 1);
  }
  if (!has_length(segment.marker)) {
    fail_damaged(fmt::format("a stray marker 0xff{:02x}", segment.marker), code - 1);
  }
  if (!Range{code + 1, 2}.fits(file.size())) {
    fail_truncated(file, "within a segment");
  }
  std::size_t length = big_endian(file, code + 1, 2);
  if (length < 2) {
    if (!is_metadata(segment.marker)) {
      fail_damaged("a segment's length is impossible", code - 1);
    }
    length = 2;  // Some programs write an empty comment so.
  }
  if (!Range{code + 1, length}.fits(file.size())) {
    fail_truncated(file, "within a segment");
  }
  segment.range.size += length;
  segment.payload = file.subspan(code + 3, length - 2);
  return segment;
}

Frame read_frame(const Segment& segment) {
  const ByteView bytes = segment.payload;
  if (bytes.size() < 6 || bytes.size() != 6 + 3 * std::size_t{bytes[5]}) {
    fail_damaged("its frame header has the wrong length", segment.range.start);
  }
  Frame frame{segment.marker, big_endian(bytes, 3, 2), big_endian(bytes, 1, 2), bytes[5]};
  if ((frame.marker & 3) == 3) {
    refuse("a lossless JPEG");
  }
  if ((frame.marker & 4) != 0) {
    refuse("a hierarchical JPEG");
  }
  if (bytes[0] != 8) {
    refuse(fmt::format("a {}-bit JPEG", bytes[0]));
  }
  if (frame.count != 1 && frame.count != 3 && frame.count != 4) {
    refuse(fmt::format("a JPEG of {} channels", frame.count));
  }
  if (frame.width == 0 || frame.height == 0) {
    fail_damaged(fmt::format("its size is given as {}x{}", frame.width, frame.height), segment.range.start);
  }
  for (std::size_t index = 0; index < frame.count; ++index) {
    const ByteView fields = bytes.subspan(6 + 3 * index, 3);
    const Sampling sampling{static_cast<std::uint8_t>(fields[1] >> 4),
                            static_cast<std::uint8_t>(fields[1] & 15)};
    if (sampling.horizontal < 1 || sampling.horizontal > 4 || sampling.vertical < 1 ||
        sampling.vertical > 4) {
      fail_damaged("a channel's sampling factors are impossible", segment.range.start);
    }
    frame.components[index] = {fields[0], sampling, fields[2]};
  }
  return frame;
}

}  // namespace fgpu::codecs::jpeg
