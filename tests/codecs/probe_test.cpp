#include <zlib.h>

#include "client-lib/image/codecs/exif.hpp"
#include "client-lib/image/codecs/fields.hpp"
#include "protocol/error.hpp"
#include "tests/codecs/samples.hpp"
#include "tests/support/catch.hpp"

namespace fgpu::test {
namespace {

using namespace std::string_view_literals;
using codecs::append;
using codecs::copy_of;
using codecs::probe;

constexpr std::size_t kAfterPngHeader = 33;

Bytes png_with_size(std::string_view width_and_height) {
  Bytes fields = copy_of(as_bytes(width_and_height));
  append(fields, as_bytes("\10\2\0\0\0"sv));
  return spliced(encoded(Mode::rgb, {.format = Format::png}), 8, 25, png_chunk("IHDR", fields));
}

Bytes jpeg_with_frame_bytes(std::size_t offset, std::string_view bytes) {
  const Bytes file = encoded(Mode::rgb, {});
  return spliced(file, offset_of(file, "\xff\xc0") + offset, bytes.size(), as_bytes(bytes));
}

TEST_CASE("other image formats are refused by name") {
  const std::pair<std::string_view, std::string> files[] = {
      {"\0\0\0\30ftypheic\0\0\0\0mif1heic"sv, "is HEIC;"},
      {"\0\0\0\30ftypmif1\0\0\0\0mif1avif"sv, "is AVIF;"},
      {"\0\0\0\30ftypcrx \0\0\0\1crx isom"sv, "camera raw"},
      {"\0\0\0\24ftypqt  \0\0\0\0qt  "sv, "video"},
      {"GIF89a\1\0\1\0"sv, "is GIF;"},
      {"MM\0*\0\0\0\10"sv, "is TIFF"},
      {"II*\0\20\0\0\0CR\2\0"sv, "Canon CR2"},
      {"BM\106\0\0\0\0\0\0\0\66\0\0\0\50\0\0\0"sv, "is BMP;"},
      {"\xff\x0a\x30", "is JPEG XL;"},
      {"\0\0\0\14JXL \r\n\x87\n"sv, "is JPEG XL;"},
      {"\0\0\0\14jP  \r\n\x87\n"sv, "is JPEG 2000;"},
      {"\xff\xd8\xff\xf7", "is JPEG-LS;"},
      {"%PDF-1.7", "is PDF;"},
      {"\xef\xbb\xbf<?xml version='1.0'?>\n<svg/>", "is SVG;"},
      {"<!DOCTYPE html><html><svg/>", "is HTML;"},
      {"P6\n1 1\n255\n", "PPM"},
      {"/9j/4AAQSkZJRg", "base64"},
      {"\x89PNG\n\x1a\n", "as text"},
      {"", "is empty"},
      {"BMW\x1b[2J", R"(starts with "BMW\x1b[2J")"},
  };
  for (const auto& [bytes, words] : files) {
    CHECK_THAT(refusal(as_bytes(bytes)), contains(words));
  }
  CHECK_THAT(refusal(jpeg_with_frame_bytes(1, "\xc3")), contains("a lossless JPEG"));
  CHECK_THAT(refusal(jpeg_with_frame_bytes(1, "\xc5")), contains("a hierarchical JPEG"));
  CHECK_THAT(refusal(jpeg_with_frame_bytes(4, "\14")), contains("a 12-bit JPEG"));
}

TEST_CASE("an image of too many pixels is refused from its header") {
  for (const Bytes& file : sample_files()) {
    CHECK(probe(file, kWidth * kHeight).width == kWidth);
    CHECK_THAT(message_of<Error>([&] { probe(file, kWidth * kHeight - 1); }),
               contains("is 37x21, which is 777 pixels; max_image_pixels allows 776"));
  }
  CHECK_THAT(message_of<Error>([] { probe(jpeg_with_frame_bytes(5, "\x3e\x81\x3e\x80")); }),
             contains("16000x16001, which is 256016000 pixels; max_image_pixels allows 256000000"));
  CHECK_THAT(message_of<Error>([] { probe(png_with_size("\xff\xff\xff\xff\xff\xff\xff\xff"), UINT64_MAX); }),
             contains("max_image_pixels"));
}

TEST_CASE("a size that the file's data could never fill is refused") {
  CHECK_THAT(message_of<Error>([] { probe(png_with_size("\0\0\x30\0\0\0\x30\0"sv)); }),
             contains("too short for 12288x12288"));
  CHECK_THAT(refusal(jpeg_with_frame_bytes(5, "\4\0\4\0"sv)), contains("too short for 1024x1024"));
}

TEST_CASE("every EXIF orientation is read in both byte orders and all formats, and can be reset") {
  for (const Format format : {Format::jpeg, Format::png, Format::webp}) {
    for (const bool big_endian : {false, true}) {
      for (int orientation = 1; orientation <= 8; ++orientation) {
        const std::string xmp =
            fmt::format("<a tiff:Orientation=\"{0}\"/><tiff:Orientation>{0}<", orientation);
        codecs::Header header =
            probe(encoded(Mode::rgb, {.format = format,
                                      .exif = exif_with_orientation(orientation, big_endian),
                                      .xmp = as_bytes(xmp)}));
        CHECK(header.orientation == orientation);
        codecs::reset_orientation(header.metadata);
        CHECK(header.metadata.exif == exif_with_orientation(1, big_endian));
        CHECK(as_text(header.metadata.xmp) == "<a tiff:Orientation=\"1\"/><tiff:Orientation>1<");
      }
    }
  }
}

TEST_CASE("damaged EXIF data means upright") {
  const Bytes exif = exif_with_orientation(6, false);
  for (std::size_t size_bytes = 0; size_bytes < 34; ++size_bytes) {
    CHECK(codecs::exif_orientation(copy_of(ByteView(exif).first(size_bytes))) == 1);
  }
  for (const Bytes& damaged : {exif_with_orientation(0, true), exif_with_orientation(9, false),
                               spliced(exif, 4, 4, as_bytes("\xff\xff\xff\xff"))}) {
    CHECK(probe(encoded(Mode::rgb, {.exif = damaged})).orientation == 1);
  }
}

TEST_CASE("a PNG's EXIF data is found after its image data, and in ImageMagick's text form") {
  const Bytes file = encoded(Mode::rgb, {.format = Format::png});
  const Bytes exif = exif_with_orientation(8, true);
  CHECK(probe(spliced(file, file.size() - 12, 0, png_chunk("eXIf", exif))).orientation == 8);

  std::string listing("Raw profile type exif\0\nexif\n      44\n457869660000\n"sv);
  for (const std::uint8_t byte : exif) {
    listing += fmt::format("{:02x}", byte);
  }
  CHECK(probe(spliced(file, kAfterPngHeader, 0, png_chunk("tEXt", as_bytes(listing)))).metadata.exif == exif);
}

TEST_CASE("a JPEG's profile is joined from its parts in any order, and dropped if one is missing") {
  const Bytes file = encoded(Mode::rgb, {});
  const Bytes second = spliced(file, 2, 0, jpeg_segment(0xe2, as_bytes("ICC_PROFILE\0\2\2two"sv)));
  const Bytes both = spliced(second, offset_of(second, "\xff\xdb"), 0,
                             jpeg_segment(0xe2, as_bytes("ICC_PROFILE\0\1\2one"sv)));
  CHECK(as_text(probe(both).metadata.icc) == "onetwo");
  CHECK(probe(second).metadata.icc.empty());
}

TEST_CASE("PNG metadata that inflates without bound is dropped, and the picture is kept") {
  const Bytes zeros(20 << 20);
  Bytes packed(zeros.size() / 100);
  uLongf size_bytes = packed.size();
  REQUIRE(::compress(packed.data(), &size_bytes, zeros.data(), zeros.size()) == Z_OK);
  packed.resize(size_bytes);
  Bytes file = encoded(Mode::rgb, {.format = Format::png});
  for (const auto& [type, start] : {std::pair{"iCCP", "name\0\0"sv}, {"zTXt", "XML:com.adobe.xmp\0\0"sv}}) {
    file = spliced(file, kAfterPngHeader, 0, png_chunk(type, spliced(packed, 0, 0, as_bytes(start))));
  }
  file = spliced(file, kAfterPngHeader, 0, png_chunk("prIv", zeros));
  CHECK(probe(file).metadata.icc.empty());
  CHECK(probe(file).metadata.xmp.empty());
  CHECK(decoded(file) == sample_pixels(3));
}

}  // namespace
}  // namespace fgpu::test
