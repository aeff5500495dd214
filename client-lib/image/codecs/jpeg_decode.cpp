#include <algorithm>

#include "client-lib/image/codecs/formats.hpp"
#include "client-lib/image/codecs/jpeg_errors.hpp"
#include "client-lib/image/codecs/jpeg_layout.hpp"

namespace fgpu::codecs {
namespace {

constexpr std::size_t kRowsAtOnce = 16;

/// For one file: a used one would lend its tables to the next.
class Decompressor {
 public:
  Decompressor() { codec_.err = &errors_; }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&codec_); }

  /// libjpeg's defaults give grey, RGB or CMYK, with the exact transform and smooth chroma.
  void start(ByteView file, const Header& header, std::size_t components) {
    errors_.run([&] {
      jpeg_create_decompress(&codec_);
      jpeg_mem_src(&codec_, file.data(), file.size());
      jpeg_read_header(&codec_, TRUE);
    });
    if (codec_.image_width != header.width || codec_.image_height != header.height ||
        static_cast<std::size_t>(codec_.num_components) != components) {
      fail_header_mismatch();
    }
    row_bytes_ = header.width * components;
    errors_.run([&] { jpeg_start_decompress(&codec_); });
  }

  /// Fills the memory with the next rows.
  void read(std::span<std::uint8_t> memory) {
    errors_.run([&] {
      std::array<JSAMPROW, kRowsAtOnce> rows{};
      while (!memory.empty()) {
        const std::size_t count = std::min(kRowsAtOnce, memory.size() / row_bytes_);
        for (std::size_t row = 0; row < count; ++row) {
          rows[row] = &memory[row * row_bytes_];
        }
        memory = memory.subspan(jpeg_read_scanlines(&codec_, rows.data(), count) * row_bytes_);
      }
    });
  }

 private:
  JpegErrors errors_{Status::bad_image, "the JPEG is damaged"};
  jpeg_decompress_struct codec_{};
  std::size_t row_bytes_ = 0;
};

/// Without a profile, each ink takes its share of the light that the black leaves. 255 is no ink.
void mix_inks(ByteView inks, std::uint8_t* rgb) {
  for (std::size_t start = 0; start < inks.size(); start += 4) {
    const unsigned light = inks[start + 3];
    for (std::size_t channel = 0; channel < 3; ++channel) {
      *rgb++ = light - ((255 - inks[start + channel]) * light + 127) / 255;
    }
  }
}

}  // namespace

void decode_jpeg(ByteView file, const Header& header, std::span<std::uint8_t> pixels,
                 const IccTransform* cmyk_profile) {
  const bool is_cmyk = header.stored_space == ColourSpace::cmyk;
  Decompressor decompressor;
  decompressor.start(file.first(inspect_jpeg(file).size_bytes), header, is_cmyk ? 4 : channels(header.mode));
  if (!is_cmyk) {
    decompressor.read(pixels);
    return;
  }
  Bytes inks(std::size_t{header.width} * 4);
  for (std::size_t row = 0; row < header.height; ++row) {
    decompressor.read(inks);
    std::uint8_t* rgb = &pixels[row * header.width * 3];
    if (cmyk_profile != nullptr) {
      cmyk_profile->convert_cmyk(inks, rgb);
    } else {
      mix_inks(inks, rgb);
    }
  }
}

}  // namespace fgpu::codecs
