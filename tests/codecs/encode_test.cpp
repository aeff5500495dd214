#include <algorithm>
#include <random>

#include "protocol/error.hpp"
#include "tests/codecs/samples.hpp"
#include "tests/support/catch.hpp"

namespace fgpu::test {
namespace {

using codecs::EncodeOptions;
using codecs::probe;

std::string encode_error(std::uint32_t width, std::uint32_t height, Mode mode, const EncodeOptions& options) {
  return message_of<Error>([&] { codecs::encode({{}, width, height, mode}, options); });
}

TEST_CASE("PNG and lossless WebP give back every byte") {
  for (const Mode mode : {Mode::grey, Mode::rgb, Mode::rgba}) {
    for (const int level : {0, 6, 9}) {
      CHECK(decoded(encoded(mode, {.format = Format::png, .compress_level = level})) ==
            sample_pixels(channels(mode)));
    }
    Bytes expected;
    for (const std::uint8_t sample : sample_pixels(channels(mode))) {
      expected.insert(expected.end(), mode == Mode::grey ? 3 : 1, sample);
    }
    CHECK(decoded(encoded(mode, {.format = Format::webp, .lossless = true})) == expected);
  }
}

TEST_CASE("a JPEG is the one that a fresh libjpeg writes, whatever its thread wrote before") {
  const auto before = {EncodeOptions{.optimize = true}, EncodeOptions{.progressive = true},
                       EncodeOptions{.quality = 0, .subsampling = codecs::Subsampling::s444}};
  for (const EncodeOptions& earlier : before) {
    encoded(Mode::grey, earlier);
    CHECK(encoded(Mode::rgb, {.quality = 95}) == made_by_libjpeg({}));
    CHECK(encoded(Mode::rgb, {.quality = 95, .progressive = true}) == made_by_libjpeg({.progressive = true}));
    CHECK(encoded(Mode::rgb, {.quality = 95, .subsampling = codecs::Subsampling::s422}) ==
          made_by_libjpeg({.vertical = 1}));
  }
}

TEST_CASE("a JPEG of noise may outgrow its pixels") {
  Bytes noise(std::size_t{100} * 1100);
  std::ranges::generate(noise, std::minstd_rand());
  const Bytes file = codecs::encode({noise, 100, 1100, Mode::grey}, {.quality = 100});
  CHECK(file.size() > noise.size());
  CHECK(std::ranges::equal(decoded(file), noise, [](int a, int b) { return std::abs(a - b) <= 2; }));
}

TEST_CASE("metadata is written only when given, and a profile only where it fits the pixels") {
  Bytes icc = profile_bytes(KnownProfile::display_p3);
  icc.resize(200'000);
  const Bytes exif = exif_with_orientation(3, true);
  for (const Format format : {Format::jpeg, Format::png, Format::webp}) {
    const codecs::Metadata none = probe(encoded(Mode::rgb, {.format = format})).metadata;
    CHECK(none.icc.size() + none.exif.size() + none.xmp.size() == 0);

    const EncodeOptions options{.format = format, .icc = icc, .exif = exif, .xmp = as_bytes("<x/>!")};
    const codecs::Metadata kept = probe(encoded(Mode::rgb, options)).metadata;
    CHECK((kept.icc == icc));
    CHECK(kept.exif == exif);
    CHECK(as_text(kept.xmp) == "<x/>!");
    CHECK(probe(encoded(Mode::grey, options)).metadata.icc.empty() == (format != Format::webp));
  }
  CHECK(probe(encoded(Mode::rgba, {.format = Format::webp, .exif = exif})).mode == Mode::rgba);
}

TEST_CASE("what a format cannot hold is refused with its limit") {
  const Bytes large(65'528);
  CHECK_THAT(encode_error(65'501, 1, Mode::rgb, {}), contains("as JPEG: each side must be 1 to 65500"));
  CHECK_THAT(encode_error(1, 16'384, Mode::rgb, {.format = Format::webp}), contains("1 to 16383"));
  CHECK_THAT(encode_error(0, 1, Mode::rgb, {.format = Format::png}), contains("1 to 1000000"));
  CHECK_THAT(encode_error(1, 1, Mode::rgba, {}), contains("cannot hold RGBA"));
  CHECK_THAT(encode_error(1, 1, Mode::rgb, {.quality = 101}), contains("0 to 100, not 101"));
  CHECK_THAT(encode_error(1, 1, Mode::rgb, {.compress_level = -1}), contains("0 to 9, not -1"));
  CHECK_THAT(encode_error(1, 1, Mode::rgb, {.exif = large}), contains("at most 65527"));
  CHECK_THAT(encode_error(1, 1, Mode::rgb, {.xmp = large}), contains("at most 65504"));
  CHECK_THAT(encode_error(2, 2, Mode::rgb, {}), contains("are 12 bytes, not 0"));
}

TEST_CASE("each format's longest side can be written and read") {
  for (const auto& [format, side] :
       {std::pair{Format::jpeg, 65'500U}, {Format::png, 1'000'000}, {Format::webp, 16'383}}) {
    const Bytes black(std::size_t{side} * 3);
    CHECK((decoded(codecs::encode({black, side, 1, Mode::rgb}, {.format = format})) == black));
  }
}

}  // namespace
}  // namespace fgpu::test
