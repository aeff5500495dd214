#include <algorithm>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/formats.hpp"
#include "client-lib/image/codecs/jpeg_errors.hpp"
// This needs <jpeglib.h> first.
#include <jerror.h>

namespace fgpu::codecs {
namespace {

constexpr int kDefaultQuality = 75;
constexpr std::size_t kRowsAtOnce = 512;

/// Lets libjpeg write straight into the bytes that the caller gets.
class Destination : public jpeg_destination_mgr {
 public:
  explicit Destination(std::size_t first_bytes) : jpeg_destination_mgr{}, bytes_(first_bytes) {
    next_output_byte = bytes_.data();
    free_in_buffer = bytes_.size();
    init_destination = term_destination = [](j_compress_ptr) {};
    empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      if (!static_cast<Destination*>(codec->dest)->grow()) {
        ERREXIT1(codec, JERR_OUT_OF_MEMORY, 0);
      }
      return TRUE;
    };
  }

  Bytes take() {
    bytes_.resize(bytes_.size() - free_in_buffer);
    return std::move(bytes_);
  }

 private:
  bool grow() noexcept {
    const std::size_t full_bytes = bytes_.size();
    try {
      bytes_.resize(2 * full_bytes);
    } catch (const std::bad_alloc&) {
      return false;
    }
    next_output_byte = &bytes_[full_bytes];
    free_in_buffer = full_bytes;
    return true;
  }

  Bytes bytes_;
};

/// Empty if there is no content.
Bytes segment_of(std::string_view prefix, ByteView content) {
  Bytes payload;
  if (!content.empty()) {
    append(payload, as_bytes(prefix));
    append(payload, content);
  }
  return payload;
}

class Compressor {
 public:
  Compressor() {
    codec_.err = &errors_;
    errors_.run([&] { jpeg_create_compress(&codec_); });
  }
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor() { jpeg_destroy_compress(&codec_); }

  Bytes compress(const PixelView& pixels, const EncodeOptions& options) {
    const std::array app1{segment_of(kExifPrefix, options.exif), segment_of(kXmpPrefix, options.xmp)};
    // Three bits a pixel hold most photographs.
    Destination destination(1024 + std::size_t{pixels.width} * pixels.height * 3 / 8);
    errors_.run([&] {
      jpeg_abort_compress(&codec_);  // The last picture may have failed half way.
      codec_.dest = &destination;
      configure(pixels, options);
      jpeg_start_compress(&codec_, TRUE);
      for (const Bytes& payload : app1) {
        if (!payload.empty()) {
          jpeg_write_marker(&codec_, JPEG_APP0 + 1, payload.data(), payload.size());
        }
      }
      if (!options.icc.empty()) {
        jpeg_write_icc_profile(&codec_, options.icc.data(), options.icc.size());
      }
      write_rows(pixels);
      jpeg_finish_compress(&codec_);
    });
    return destination.take();
  }

 private:
  void configure(const PixelView& pixels, const EncodeOptions& options) {
    codec_.image_width = pixels.width;
    codec_.image_height = pixels.height;
    codec_.input_components = static_cast<int>(channels(pixels.mode));
    codec_.in_color_space = pixels.mode == Mode::grey ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&codec_);
    jpeg_set_quality(&codec_, options.quality.value_or(kDefaultQuality), TRUE);
    if (pixels.mode != Mode::grey) {
      codec_.comp_info[0].h_samp_factor = options.subsampling == Subsampling::s444 ? 1 : 2;
      codec_.comp_info[0].v_samp_factor = options.subsampling == Subsampling::s420 ? 2 : 1;
    }
    codec_.optimize_coding = options.optimize ? TRUE : FALSE;
    if (options.progressive) {
      jpeg_simple_progression(&codec_);
    }
  }

  void write_rows(const PixelView& pixels) {
    const std::size_t row_bytes = pixels.width * channels(pixels.mode);
    std::array<JSAMPROW, kRowsAtOnce> rows{};
    while (codec_.next_scanline < pixels.height) {
      const std::size_t count = std::min<std::size_t>(kRowsAtOnce, pixels.height - codec_.next_scanline);
      for (std::size_t row = 0; row < count; ++row) {
        rows[row] = const_cast<JSAMPROW>(&pixels.bytes[(codec_.next_scanline + row) * row_bytes]);
      }
      jpeg_write_scanlines(&codec_, rows.data(), count);
    }
  }

  JpegErrors errors_{Status::internal, "cannot write the JPEG"};
  jpeg_compress_struct codec_{};
};

}  // namespace

Bytes encode_jpeg(const PixelView& pixels, const EncodeOptions& options) {
  // These replace the standard Huffman tables, and jpeg_set_defaults() does not bring them back.
  if (options.optimize || options.progressive) {
    return Compressor().compress(pixels, options);
  }
  thread_local Compressor compressor;
  return compressor.compress(pixels, options);
}

}  // namespace fgpu::codecs
