#include "tests/codecs/samples.hpp"

#include <lcms2.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>
// This needs <cstdio> first.
#include <jpeglib.h>

#include "client-lib/image/codecs/fields.hpp"
#include "protocol/error.hpp"

namespace fgpu::test {
namespace {

using namespace std::string_view_literals;
using codecs::append;
using codecs::copy_of;

void append_big_endian(Bytes& bytes, std::size_t value, int size_bytes) {
  while (size_bytes-- > 0) {
    bytes.push_back(value >> (8 * size_bytes));
  }
}

cmsHPROFILE make_profile(KnownProfile which) {
  if (which == KnownProfile::srgb) {
    return cmsCreate_sRGBProfile();
  }
  const cmsCIExyY white{0.3127, 0.3290, 1};
  const cmsCIExyYTRIPLE primaries{{0.680, 0.320, 1}, {0.265, 0.690, 1}, {0.150, 0.060, 1}};
  const std::array srgb_curve{2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
  const bool grey = which == KnownProfile::linear_grey;
  cmsToneCurve* curve =
      grey ? cmsBuildGamma(nullptr, 1) : cmsBuildParametricToneCurve(nullptr, 4, srgb_curve.data());
  const std::array curves{curve, curve, curve};
  cmsHPROFILE profile = grey ? cmsCreateGrayProfile(cmsD50_xyY(), curve)
                             : cmsCreateRGBProfile(&white, &primaries, curves.data());
  cmsFreeToneCurve(curve);
  return profile;
}

}  // namespace

Bytes sample_pixels(std::size_t channels) {
  Bytes pixels(channels * kWidth * kHeight);
  for (std::size_t index = 0; index < pixels.size(); ++index) {
    const std::size_t pixel = index / channels;
    pixels[index] = pixel % kWidth * (1 + index % channels) + pixel / kWidth * 4 + index * index % 7;
  }
  return pixels;
}

Bytes encoded(Mode mode, const codecs::EncodeOptions& options) {
  return codecs::encode({sample_pixels(channels(mode)), kWidth, kHeight, mode}, options);
}

Bytes decoded(ByteView file, Colour colour) {
  const codecs::Header header = codecs::probe(file, 1 << 20);
  Bytes pixels(header.decoded_bytes());
  codecs::decode(file, header, pixels, colour);
  return pixels;
}

Bytes made_by_libjpeg(const JpegRecipe& recipe) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct codec{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&codec);
  unsigned char* memory = nullptr;
  unsigned long size_bytes = 0;
  jpeg_mem_dest(&codec, &memory, &size_bytes);
  codec.image_width = kWidth;
  codec.image_height = kHeight;
  codec.input_components = recipe.space >= JpegRecipe::cmyk ? 4 : 3;
  codec.in_color_space = recipe.space >= JpegRecipe::cmyk ? JCS_CMYK : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, 95, TRUE);
  jpeg_set_colorspace(&codec, std::array{JCS_YCbCr, JCS_RGB, JCS_CMYK, JCS_YCCK}[recipe.space]);
  codec.comp_info[0].h_samp_factor = recipe.horizontal;
  codec.comp_info[0].v_samp_factor = recipe.vertical;
  codec.restart_interval = recipe.restart_interval;
  codec.arith_code = recipe.arithmetic ? TRUE : FALSE;
  const std::array<jpeg_scan_info, 3> scans{
      {{1, {0}, 0, 63, 0, 0}, {1, {1}, 0, 63, 0, 0}, {1, {2}, 0, 63, 0, 0}}};
  if (recipe.progressive) {
    jpeg_simple_progression(&codec);
  } else if (recipe.scan_per_channel) {
    codec.scan_info = scans.data();
    codec.num_scans = scans.size();
  }
  jpeg_start_compress(&codec, TRUE);
  Bytes pixels = sample_pixels(codec.input_components);
  while (codec.next_scanline < kHeight) {
    JSAMPROW row = &pixels[pixels.size() / kHeight * codec.next_scanline];
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
  jpeg_destroy_compress(&codec);
  Bytes file(memory, memory + size_bytes);
  std::free(memory);
  return file;
}

std::vector<Bytes> sample_files() {
  std::vector<Bytes> files{
      encoded(Mode::grey, {}),
      made_by_libjpeg({.restart_interval = 1}),
      made_by_libjpeg({.restart_interval = 2, .progressive = true}),
      made_by_libjpeg({.scan_per_channel = true}),
      made_by_libjpeg({.arithmetic = true}),
      made_by_libjpeg({.space = JpegRecipe::ycck}),
      encoded(Mode::rgba, {.format = Format::png}),
      encoded(Mode::rgba, {.format = Format::webp}),
      encoded(Mode::rgb, {.format = Format::webp, .lossless = true}),
      encoded(Mode::grey, {.format = Format::png, .icc = profile_bytes(KnownProfile::linear_grey)}),
  };
  for (const Format format : {Format::jpeg, Format::png, Format::webp}) {
    files.push_back(encoded(Mode::rgb, {.format = format,
                                        .icc = profile_bytes(KnownProfile::display_p3),
                                        .exif = exif_with_orientation(6, format == Format::png),
                                        .xmp = as_bytes("<x tiff:Orientation='6'/>")}));
  }
  return files;
}

Bytes exif_with_orientation(int orientation, bool big_endian) {
  // The image's width, and then its orientation.
  Bytes exif = copy_of(
      as_bytes(big_endian ? "MM\0*\0\0\0\10\0\2\1\0\0\3\0\0\0\1\0\7\0\0\1\22\0\3\0\0\0\1\0\0\0\0\0\0\0\0"sv
                          : "II*\0\10\0\0\0\2\0\0\1\3\0\1\0\0\0\7\0\0\0\22\1\3\0\1\0\0\0\0\0\0\0\0\0\0\0"sv));
  exif[big_endian ? 31 : 30] = orientation;
  return exif;
}

Bytes profile_bytes(KnownProfile which) {
  cmsHPROFILE profile = make_profile(which);
  cmsUInt32Number size_bytes = 0;
  cmsSaveProfileToMem(profile, nullptr, &size_bytes);
  Bytes bytes(size_bytes);
  cmsSaveProfileToMem(profile, bytes.data(), &size_bytes);
  cmsCloseProfile(profile);
  return bytes;
}

std::size_t offset_of(ByteView file, std::string_view part) {
  const std::size_t offset = as_text(file).find(part);
  if (offset == std::string_view::npos) {
    fail(Status::not_found, "the file has no \"{}\"", printable(part));
  }
  return offset;
}

Bytes spliced(Bytes file, std::size_t offset, std::size_t removed_bytes, ByteView inserted) {
  const auto start = file.begin() + static_cast<std::ptrdiff_t>(offset);
  file.insert(file.erase(start, start + static_cast<std::ptrdiff_t>(removed_bytes)), inserted.begin(),
              inserted.end());
  return file;
}

Bytes jpeg_segment(std::uint8_t marker, ByteView payload) {
  Bytes segment{0xff, marker};
  append_big_endian(segment, payload.size() + 2, 2);
  append(segment, payload);
  return segment;
}

Bytes png_chunk(std::string_view type, ByteView data) {
  Bytes chunk;
  append_big_endian(chunk, data.size(), 4);
  append(chunk, as_bytes(type));
  append(chunk, data);
  append_big_endian(chunk, ::crc32_z(0, &chunk[4], chunk.size() - 4), 4);
  return chunk;
}

std::string refusal(ByteView file) {
  try {
    decoded(file, Colour::srgb);
  } catch (const Error& error) {
    if (error.status() != Status::bad_image) {
      throw;
    }
    return error.what();
  }
  return "accepted";
}

}  // namespace fgpu::test
