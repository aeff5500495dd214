#include <algorithm>
#include <array>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/formats.hpp"

namespace fgpu::codecs {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view name;
  std::string_view bytes;
  std::size_t offset = 0;
};

constexpr std::string_view kJpeg = "\xff\xd8\xff";
constexpr std::string_view kJpegLs = "\xff\xd8\xff\xf7";
constexpr std::string_view kPng = "\x89PNG\r\n\x1a\n";

/// The first match names the file, so the raw formats that are kinds of TIFF come before it.
constexpr std::array kRefused{
    Signature{"GIF", "GIF87a"},
    Signature{"GIF", "GIF89a"},
    Signature{"camera raw (Canon CR2)", "II*\0\x10\0\0\0CR"sv},
    Signature{"camera raw (Canon CRW)", "HEAPCCDR", 6},
    Signature{"camera raw (Fujifilm RAF)", "FUJIFILMCCD-RAW"},
    Signature{"camera raw (Olympus ORF)", "IIRO"},
    Signature{"camera raw (Olympus ORF)", "IIRS"},
    Signature{"camera raw (Olympus ORF)", "MMOR"},
    Signature{"camera raw (Panasonic RW2)", "IIU\0"sv},
    Signature{"camera raw (Sigma X3F)", "FOVb"},
    Signature{"TIFF or camera raw (DNG, NEF, ARW)", "II*\0"sv},
    Signature{"TIFF or camera raw (DNG, NEF, ARW)", "MM\0*"sv},
    Signature{"TIFF", "II+\0"sv},
    Signature{"TIFF", "MM\0+"sv},
    Signature{"JPEG XL", "\xff\x0a"},
    Signature{"JPEG XL", "\0\0\0\x0cJXL "sv},
    Signature{"JPEG 2000", "\0\0\0\x0cjP  "sv},
    Signature{"JPEG 2000", "\xff\x4f\xff\x51"},
    Signature{"JPEG-LS", kJpegLs},
    Signature{"JPEG XR", "II\xbc"},
    Signature{"PDF", "%PDF-"},
    Signature{"PostScript", "%!PS"},
    Signature{"PostScript", "\xc5\xd0\xd3\xc6"},
    Signature{"Photoshop (PSD)", "8BPS"},
    Signature{"GIMP (XCF)", "gimp xcf"},
    Signature{"ICO", "\0\0\1\0"sv},
    Signature{"ICNS", "icns"},
    Signature{"OpenEXR", "\x76\x2f\x31\x01"},
    Signature{"Radiance HDR", "#?RADIANCE"},
    Signature{"QOI", "qoif"},
    Signature{"DDS", "DDS "},
    Signature{"FITS", "SIMPLE  ="},
    Signature{"DICOM", "DICM", 128},
    Signature{"AVI video", "AVI LIST", 8},
    Signature{"WebM or Matroska video", "\x1a\x45\xdf\xa3"},
    Signature{"a ZIP archive", "PK\3\4"},
    Signature{"gzip data", "\x1f\x8b\x08"},
    Signature{"a data: URL, still in base64", "data:image/"},
    Signature{"a JPEG still in base64", "/9j/"},
    Signature{"a PNG still in base64", "iVBORw0KGgo"},
};

/// By the brands of an ISO media file's first box. An AVIF lists HEIF's brand too.
std::string_view media_name(ByteView file) {
  const std::size_t end = std::min<std::size_t>({big_endian(file, 0, 4), file.size(), 256});
  const auto has_brand = [&](std::string_view brand) {
    for (std::size_t offset = 8; offset + 4 <= end; offset += 4) {
      if (has_at(file, offset, brand)) {
        return true;
      }
    }
    return false;
  };
  if (has_brand("avif") || has_brand("avis")) {
    return "AVIF";
  }
  if (has_brand("hei") || has_brand("hev")) {
    return "HEIC";
  }
  if (has_brand("mif1") || has_brand("msf1")) {
    return "HEIF";
  }
  return has_brand("crx ") ? "camera raw (Canon CR3)" : "MP4 or QuickTime video";
}

std::string_view markup_name(ByteView file) {
  const std::string_view head = as_text(file).substr(0, 4096);
  const std::size_t first = head.find_first_not_of("\xef\xbb\xbf \t\r\n");
  if (first == std::string_view::npos || head[first] != '<') {
    return "";
  }
  const auto has = [&](std::string_view part) { return head.find(part) != std::string_view::npos; };
  if (has("<html") || has("<HTML") || has("<!DOCTYPE html") || has("<!doctype html")) {
    return "HTML";
  }
  return has("<svg") ? "SVG" : "XML";
}

/// Empty if unknown.
std::string_view refused_name(ByteView file) {
  if (has_at(file, 4, "ftyp")) {
    return media_name(file);
  }
  for (const Signature& signature : kRefused) {
    if (has_at(file, signature.offset, signature.bytes)) {
      return signature.name;
    }
  }
  if (starts_with(file, "BM") && has_at(file, 15, "\0\0\0"sv)) {
    return "BMP";
  }
  if (file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '7' && file[2] <= ' ') {
    return "Netpbm (PBM, PGM, PPM)";
  }
  return markup_name(file);
}

}  // namespace

Format format_of(ByteView file) {
  if (starts_with(file, kJpeg) && !starts_with(file, kJpegLs)) {
    return Format::jpeg;
  }
  if (starts_with(file, kPng)) {
    return Format::png;
  }
  if (starts_with(file, "RIFF") && has_at(file, 8, "WEBP")) {
    return Format::webp;
  }
  if (file.empty()) {
    fail(Status::bad_image, "the image file is empty");
  }
  if (const std::string_view name = refused_name(file); !name.empty()) {
    fail(Status::bad_image, "the file is {}; only JPEG, PNG and WebP can be read", name);
  }
  const std::string_view head = as_text(file).substr(0, 12);
  const bool may_be_webp = head.size() < 12 && "RIFF"sv.starts_with(head.substr(0, 4));
  if (kJpeg.starts_with(head) || kPng.starts_with(head) || may_be_webp) {
    fail(Status::bad_image, "the image file is truncated: it ends within its signature");
  }
  if (head.substr(1).starts_with("PNG") || head.starts_with("\xef\xbf\xbd")) {
    fail(Status::bad_image, "the image file is damaged: it seems to have been read or sent as text");
  }
  fail(Status::bad_image, "the file is not JPEG, PNG, WebP or any known image format: it starts with \"{}\"",
       printable(head));
}

}  // namespace fgpu::codecs
