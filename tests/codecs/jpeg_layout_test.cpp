#include "client-lib/image/codecs/jpeg_layout.hpp"

#include "client-lib/image/codecs/fields.hpp"
#include "tests/codecs/samples.hpp"
#include "tests/support/catch.hpp"

namespace fgpu::test {
namespace {

using namespace std::string_view_literals;
using codecs::inspect_jpeg;

std::string walk_error(const Bytes& file) {
  return message_of<Error>([&] { inspect_jpeg(file); });
}

Bytes without_segments(Bytes file, std::string_view marker) {
  while (as_text(file).find(marker) != std::string_view::npos) {
    const std::size_t start = offset_of(file, marker);
    file = spliced(file, start, 2 + codecs::big_endian(file, start + 2, 2), {});
  }
  return file;
}

/// A place in the last scan that does not split a marker.
std::size_t within_scan(const Bytes& file) {
  std::size_t offset = file.size() - 60;
  while (file[offset - 1] == 0xff) {
    ++offset;
  }
  return offset;
}

TEST_CASE("baseline grey and YCbCr JPEGs suit a hardware decoder") {
  CHECK(inspect_jpeg(encoded(Mode::grey, {})).suits_hardware);
  CHECK(inspect_jpeg(encoded(Mode::rgb, {.optimize = true})).suits_hardware);
  for (const auto& [horizontal, vertical] : {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {4, 2}}) {
    for (const unsigned interval : {0, 1, 2, 5, 100}) {
      const auto layout = inspect_jpeg(
          made_by_libjpeg({.horizontal = horizontal, .vertical = vertical, .restart_interval = interval}));
      CHECK(layout.suits_hardware);
      CHECK(layout.components == 3);
      CHECK(layout.sampling[0].horizontal == horizontal);
      CHECK(layout.sampling[0].vertical == vertical);
    }
  }
}

TEST_CASE("every other JPEG is left to the worker, which decodes it") {
  const Bytes rgb = made_by_libjpeg({.space = JpegRecipe::rgb, .horizontal = 1, .vertical = 1});
  const Bytes restarts = made_by_libjpeg({.restart_interval = 1});
  for (const Bytes& file : {
           made_by_libjpeg({.restart_interval = 3, .progressive = true}),
           made_by_libjpeg({.restart_interval = 3, .scan_per_channel = true}),
           made_by_libjpeg({.arithmetic = true}),
           made_by_libjpeg({.horizontal = 3, .vertical = 1}),
           made_by_libjpeg({.space = JpegRecipe::cmyk}),
           made_by_libjpeg({.space = JpegRecipe::ycck}),
           rgb,
           without_segments(rgb, "\xff\xee"),
           without_segments(restarts, "\xff\xc4"),  // As a webcam's frames are.
           spliced(restarts, restarts.size() - 2, 0, as_bytes("\xff\xd5")),
           spliced(restarts, offset_of(restarts, "\xff\xd1"), 0, as_bytes("\xff")),
       }) {
    CHECK(!inspect_jpeg(file).suits_hardware);
    CHECK(refusal(file) == "accepted");
  }
}

TEST_CASE("a JPEG's bare ranges leave out its metadata, its thumbnail and all that follows it") {
  const Bytes plain = made_by_libjpeg({.restart_interval = 2});
  const Bytes thumbnail = encoded(Mode::grey, {});
  Bytes file = spliced(plain, 2, 0, jpeg_segment(0xe1, spliced(thumbnail, 0, 0, as_bytes("Exif\0\0"sv))));
  file = spliced(file, file.size() - plain.size() + offset_of(plain, "\xff\xc0"), 0,
                 spliced(jpeg_segment(0xfe, as_bytes("\xff\xd9")), 0, 0, as_bytes("stray bytes\xff\xff")));
  const std::size_t size_bytes = file.size();
  codecs::append(file, thumbnail);

  const auto layout = inspect_jpeg(file);
  Bytes bare;
  for (const Range range : layout.bare_ranges) {
    codecs::append(bare, ByteView(file).subspan(range.start, range.size));
  }
  CHECK(layout.size_bytes == size_bytes);
  CHECK(layout.bare_bytes == bare.size());
  CHECK(bare == without_segments(plain, "\xff\xe0"));
  CHECK(decoded(file) == decoded(plain));
  CHECK(decoded(bare) == decoded(plain));
}

TEST_CASE("wrong restart markers are found without decoding") {
  const Bytes file = made_by_libjpeg({.restart_interval = 1});
  const auto at = [&](std::string_view marker) { return offset_of(file, marker); };
  CHECK_THAT(walk_error(spliced(file, at("\xff\xd1"), 2, {})), contains("out of order"));
  CHECK_THAT(walk_error(spliced(file, at("\xff\xd4"), 2, {})), contains("after 4 of 5 restart markers"));
  CHECK_THAT(walk_error(without_segments(file, "\xff\xdd")), contains("a stray restart marker"));
}

TEST_CASE("no stray marker in a scan gets to a hardware decoder or passes the worker's") {
  const Bytes file = made_by_libjpeg({});
  for (int code = 1; code < 0xff; ++code) {
    CAPTURE(code);
    const Bytes marker = jpeg_segment(code, as_bytes("\1\2"));
    const Bytes damaged = spliced(file, within_scan(file), 0, marker);
    CHECK_THAT(refusal(damaged), contains("the JPEG is damaged"));
    if (code == 0xd9) {
      CHECK(!inspect_jpeg(damaged).suits_hardware);
    } else {
      CHECK_THAT(walk_error(damaged), contains("the JPEG is damaged"));
    }
  }
}

TEST_CASE("a JPEG that lacks a table or a channel is found without decoding") {
  CHECK_THAT(walk_error(without_segments(made_by_libjpeg({}), "\xff\xdb")), contains("table is missing"));
  const Bytes file = made_by_libjpeg({.scan_per_channel = true});
  const std::size_t last_scan = as_text(file).rfind("\xff\xda");
  CHECK_THAT(walk_error(spliced(file, last_scan, file.size() - 2 - last_scan, {})), contains("each channel"));
}

TEST_CASE("padding before a JPEG's end marker is harmless") {
  const Bytes file = made_by_libjpeg({});
  CHECK(decoded(spliced(file, file.size() - 2, 0, Bytes(40, 0))) == decoded(file));
  CHECK(decoded(spliced(file, file.size() - 2, 0, Bytes(40, 0xff))) == decoded(file));
}

TEST_CASE("a progressive JPEG's scans are bounded") {
  Bytes file = made_by_libjpeg({.progressive = true});
  const std::size_t last_scan = as_text(file).rfind("\xff\xda");
  const Bytes scan = codecs::copy_of(ByteView(file).subspan(last_scan, file.size() - 2 - last_scan));
  for (int copy = 0; copy < 100; ++copy) {
    file = spliced(file, last_scan, 0, scan);
  }
  CHECK_THAT(refusal(file), contains("more than 100 scans"));
}

}  // namespace
}  // namespace fgpu::test
