#include "client-lib/image/codecs/exif.hpp"

#include <optional>

#include "client-lib/image/codecs/fields.hpp"
#include "protocol/range.hpp"

namespace fgpu::codecs {
namespace {

using namespace std::string_view_literals;

constexpr std::uint32_t kOrientationTag = 0x0112;
constexpr std::uint32_t kShort = 3;
constexpr std::uint32_t kLong = 4;
constexpr std::size_t kEntryBytes = 12;

/// Where the orientation is, if the first directory has one from 1 to 8. Only its low byte is not 0.
std::optional<std::size_t> find_orientation(ByteView exif) {
  const bool big = starts_with(exif, "MM\0*"sv);
  if (exif.size() < 8 || (!big && !starts_with(exif, "II*\0"sv))) {
    return std::nullopt;
  }
  const auto number = [&](std::size_t offset, std::size_t size_bytes) {
    return big ? big_endian(exif, offset, size_bytes) : little_endian(exif, offset, size_bytes);
  };
  const std::size_t directory = number(4, 4);
  if (!Range{directory, 2}.fits(exif.size())) {
    return std::nullopt;
  }
  std::size_t entry = directory + 2;
  for (auto left = number(directory, 2); left > 0 && Range{entry, kEntryBytes}.fits(exif.size()); --left) {
    const std::uint32_t type = number(entry + 2, 2);
    if (number(entry, 2) == kOrientationTag && (type == kShort || type == kLong) &&
        number(entry + 4, 4) == 1) {
      const std::size_t size_bytes = type == kShort ? 2 : 4;
      const std::uint32_t value = number(entry + 8, size_bytes);
      if (value >= 1 && value <= 8) {
        return entry + 8 + (big ? size_bytes - 1 : 0);
      }
    }
    entry += kEntryBytes;
  }
  return std::nullopt;
}

/// The property is an attribute or an element.
void reset_xmp_orientation(Bytes& xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  const std::string_view text = as_text(xmp);
  for (auto at = text.find(kName); at != std::string_view::npos; at = text.find(kName, at + 1)) {
    const std::size_t value = text.find_first_not_of("=\"'> \t\r\n", at + kName.size());
    if (value != std::string_view::npos && text[value] >= '2' && text[value] <= '8') {
      xmp[value] = '1';
    }
  }
}

}  // namespace

int exif_orientation(ByteView exif) {
  const auto offset = find_orientation(exif);
  return offset ? exif[*offset] : 1;
}

void reset_orientation(Metadata& metadata) {
  if (const auto offset = find_orientation(metadata.exif)) {
    metadata.exif[*offset] = 1;
  }
  reset_xmp_orientation(metadata.xmp);
}

}  // namespace fgpu::codecs
