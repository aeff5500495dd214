#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/formats.hpp"
#include "protocol/range.hpp"

// libpng would read the whole file to reach the chunks after the image data, so this steps through them
// itself.
namespace fgpu::codecs {
namespace {

using namespace std::string_view_literals;

/// Metadata that inflates to more counts as damaged.
constexpr std::size_t kMaxInflatedBytes = 16 << 20;

/// Deflate can do no better than 258 bytes from two bits.
constexpr std::uint64_t kBestDeflateRatio = 1032;

/// ImageMagick's way to store EXIF data, from before PNG had a chunk for it.
constexpr std::string_view kHexExifKeyword = "Raw profile type exif\0"sv;

struct Chunk {
  std::string_view type;
  ByteView data;
  std::size_t end = 0;
};

[[noreturn]] void fail_damaged(std::string_view cause) {
  fail(Status::bad_image, "the PNG is damaged: {}", cause);
}

Chunk read_chunk(ByteView file, std::size_t offset) {
  if (Range{offset, 12}.fits(file.size())) {
    const std::string_view type = as_text(file.subspan(offset + 4, 4));
    if (!std::ranges::all_of(type,
                             [](char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; })) {
      fail_damaged(fmt::format("no chunk starts at byte {}, where one is due", offset));
    }
    const std::size_t size_bytes = big_endian(file, offset, 4);
    if (Range{offset, size_bytes + 12}.fits(file.size())) {
      return {type, file.subspan(offset + 8, size_bytes), offset + size_bytes + 12};
    }
  }
  fail(Status::bad_image, "the PNG is truncated: it ends before its last chunk, after {} bytes", file.size());
}

bool has_good_checksum(ByteView file, const Chunk& chunk) {
  return ::crc32_z(0, chunk.data.data() - 4, chunk.data.size() + 4) == big_endian(file, chunk.end - 4, 4);
}

/// Empty on failure.
Bytes inflated(ByteView data) {
  z_stream stream{.next_in = data.data(), .avail_in = static_cast<uInt>(data.size())};
  if (inflateInit(&stream) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  Bytes bytes;
  int result = Z_OK;
  while (result == Z_OK && bytes.size() < kMaxInflatedBytes) {
    bytes.resize(std::max<std::size_t>(4096, 2 * bytes.size()));
    stream.next_out = &bytes[stream.total_out];
    stream.avail_out = bytes.size() - stream.total_out;
    result = ::inflate(&stream, Z_NO_FLUSH);
  }
  bytes.resize(result == Z_STREAM_END ? stream.total_out : 0);
  return bytes;
}

/// What follows the first `end`, or nothing.
ByteView after(ByteView bytes, char end) {
  const std::size_t offset = as_text(bytes).find(end);
  return offset == std::string_view::npos ? ByteView{} : bytes.subspan(offset + 1);
}

/// The content of an iCCP, tEXt, zTXt or iTXt chunk.
Bytes content_of(const Chunk& chunk) {
  const ByteView rest = after(chunk.data, '\0');
  if (chunk.type == "tEXt") {
    return copy_of(rest);
  }
  if (rest.size() < 2) {
    return {};
  }
  if (chunk.type != "iTXt") {
    return inflated(rest.subspan(1));
  }
  const ByteView text = after(after(rest.subspan(2), '\0'), '\0');
  return rest[0] == 0 ? copy_of(text) : inflated(text);
}

/// An empty line, a name, a length, and then lines of hexadecimal digits.
Bytes from_hex_listing(ByteView listing) {
  Bytes bytes;
  std::string_view digits = as_text(after(after(after(listing, '\n'), '\n'), '\n'));
  while (digits.size() >= 2) {
    const char* pair = digits.data();
    std::uint8_t byte = 0;
    if (digits.front() == '\n') {
      digits.remove_prefix(1);
    } else if (std::from_chars(pair, pair + 2, byte, 16).ptr == pair + 2) {
      bytes.push_back(byte);
      digits.remove_prefix(2);
    } else {
      return {};
    }
  }
  return bytes;
}

/// The first chunk of each kind, so that a file can ask for only so much inflating.
class MetadataChunks {
 public:
  void offer(const Chunk& chunk) {
    const bool is_text = chunk.type == "tEXt" || chunk.type == "zTXt" || chunk.type == "iTXt";
    if (chunk.type == "iCCP" && !icc_) {
      icc_ = chunk;
    } else if (chunk.type == "eXIf" && !exif_) {
      exif_ = chunk;
    } else if (is_text && !xmp_ && starts_with(chunk.data, kXmpKeyword)) {
      xmp_ = chunk;
    } else if (is_text && !hex_exif_ && starts_with(chunk.data, kHexExifKeyword)) {
      hex_exif_ = chunk;
    }
  }

  [[nodiscard]] Metadata read(ByteView file) const {
    const auto whole = [&](const std::optional<Chunk>& chunk) {
      return chunk && has_good_checksum(file, *chunk);
    };
    Metadata metadata;
    if (whole(icc_)) {
      metadata.icc = content_of(*icc_);
    }
    if (whole(exif_)) {
      metadata.exif = copy_of(exif_->data);
    } else if (whole(hex_exif_)) {
      metadata.exif = from_hex_listing(content_of(*hex_exif_));
    }
    if (whole(xmp_)) {
      metadata.xmp = content_of(*xmp_);
    }
    return metadata;
  }

 private:
  std::optional<Chunk> icc_, exif_, hex_exif_, xmp_;
};

/// Returns the bits that a stored pixel takes.
std::uint64_t read_header_chunk(ByteView file, const Chunk& chunk, Header& header) {
  if (chunk.type == "CgBI") {
    fail(Status::bad_image, "the file is Apple's CgBI variant of PNG, which cannot be read");
  }
  if (chunk.type != "IHDR" || chunk.data.size() != 13 || !has_good_checksum(file, chunk)) {
    fail_damaged("its header chunk is missing or fails its checksum");
  }
  header.width = big_endian(chunk.data, 0, 4);
  header.height = big_endian(chunk.data, 4, 4);
  constexpr std::array<std::uint64_t, 7> kSamplesOfType{1, 0, 3, 1, 2, 0, 4};
  const std::uint8_t type = chunk.data[9];
  if (header.width == 0 || header.height == 0 || type >= kSamplesOfType.size() || kSamplesOfType[type] == 0) {
    fail_damaged(
        fmt::format("its header gives {}x{} pixels of colour type {}", header.width, header.height, type));
  }
  if ((type & 2) == 0) {
    header.stored_space = ColourSpace::grey;
    header.mode = Mode::grey;
  }
  if ((type & 4) != 0) {
    header.mode = Mode::rgba;
  }
  return kSamplesOfType[type] * chunk.data[8];
}

}  // namespace

Header probe_png(ByteView file, std::uint64_t max_pixels) {
  Header header{.format = Format::png};
  Chunk chunk = read_chunk(file, 8);
  const std::uint64_t pixel_bits = read_header_chunk(file, chunk, header);
  check_pixel_count(header, max_pixels);
  if (std::max(header.width, header.height) > kMaxPngSide) {
    fail(Status::bad_image, "the PNG is {}x{}, and no side past {} can be read", header.width, header.height,
         kMaxPngSide);
  }
  MetadataChunks metadata;
  std::uint64_t data_bytes = 0;
  while (chunk.type != "IEND") {
    chunk = read_chunk(file, chunk.end);
    if (chunk.type == "IDAT") {
      data_bytes += chunk.data.size();
    } else if (chunk.type == "tRNS" && data_bytes == 0) {
      header.mode = Mode::rgba;
    } else {
      metadata.offer(chunk);
    }
  }
  if (data_bytes * kBestDeflateRatio * 8 <= pixel_bits * header.width * header.height) {
    fail_damaged(fmt::format("its image data is too short for {}x{} pixels", header.width, header.height));
  }
  header.metadata = metadata.read(file);
  return header;
}

}  // namespace fgpu::codecs
