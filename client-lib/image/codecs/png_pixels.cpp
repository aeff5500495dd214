#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/formats.hpp"

namespace fgpu::codecs {
namespace {

using namespace std::string_view_literals;

/// libpng's state for one file. Turns its errors into exceptions, and prints nothing.
class Png {
 public:
  enum class Direction : std::uint8_t { read, write };

  explicit Png(Direction direction) : reads_(direction == Direction::read) {
    const auto create = reads_ ? png_create_read_struct : png_create_write_struct;
    png_ = create(PNG_LIBPNG_VER_STRING, this, stop, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) {
      destroy();
      throw std::bad_alloc();
    }
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() { destroy(); }

  /// `calls` is left by longjmp(), so nothing in it may have a destructor.
  template <typename Calls>
  void run(Calls calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      raise();
    }
    calls(png_, info_);
  }

 private:
  [[noreturn]] static void stop(png_structp png, png_const_charp message) {
    auto& kept = static_cast<Png*>(png_get_error_ptr(png))->message_;
    static_cast<void>(std::snprintf(kept.data(), kept.size(), "%s", message));
    png_longjmp(png, 1);
  }

  [[noreturn]] void raise() const {
    const std::string_view message = message_.data();
    if (message.ends_with(" memory")) {
      throw std::bad_alloc();
    }
    if (reads_) {
      fail(Status::bad_image, "the PNG is damaged: {}", printable(message));
    }
    fail(Status::internal, "cannot write the PNG: {}", message);
  }

  void destroy() {
    if (reads_) {
      png_destroy_read_struct(&png_, &info_, nullptr);
    } else {
      png_destroy_write_struct(&png_, &info_);
    }
  }

  bool reads_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::array<char, 256> message_{};
};

void read_bytes(png_structp png, png_bytep target, std::size_t size_bytes) {
  ByteView& rest = *static_cast<ByteView*>(png_get_io_ptr(png));
  if (size_bytes > rest.size()) {
    png_error(png, "it ends within its image data");
  }
  std::copy_n(rest.data(), size_bytes, target);
  rest = rest.subspan(size_bytes);
}

void write_bytes(png_structp png, png_bytep source, std::size_t size_bytes) {
  bool written = true;
  try {
    append(*static_cast<Bytes*>(png_get_io_ptr(png)), {source, size_bytes});
  } catch (const std::bad_alloc&) {
    written = false;
  }
  if (!written) {
    png_error(png, "out of memory");
  }
}

/// Each is empty if there is no content.
Bytes profile_chunk(ByteView icc) {
  if (icc.empty()) {
    return {};
  }
  Bytes chunk = copy_of(as_bytes("ICC profile\0\0"sv));
  const std::size_t start = chunk.size();
  uLongf size_bytes = ::compressBound(icc.size());
  chunk.resize(start + size_bytes);
  if (::compress(&chunk[start], &size_bytes, icc.data(), icc.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  chunk.resize(start + size_bytes);
  return chunk;
}

Bytes xmp_chunk(ByteView xmp) {
  if (xmp.empty()) {
    return {};
  }
  Bytes chunk = copy_of(as_bytes(kXmpKeyword));
  chunk.resize(chunk.size() + 4);  // Not compressed, and in no language.
  append(chunk, xmp);
  return chunk;
}

void write_chunk(png_structp png, std::string_view type, ByteView data) {
  if (!data.empty()) {
    png_write_chunk(png, as_bytes(type).data(), data.data(), data.size());
  }
}

int colour_type(Mode mode) {
  if (mode == Mode::grey) {
    return PNG_COLOR_TYPE_GRAY;
  }
  return mode == Mode::rgb ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_RGB_ALPHA;
}

}  // namespace

void decode_png(ByteView file, const Header& header, std::span<std::uint8_t> pixels) {
  const std::size_t row_bytes = header.width * channels(header.mode);
  int passes = 0;
  bool matches = false;
  Png reader(Png::Direction::read);
  reader.run([&](png_structp png, png_infop info) {
    png_set_read_fn(png, &file, read_bytes);
    // Every optional chunk but tRNS is skipped, so none is held or inflated, whatever its size.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_chunk_malloc_max(png, 0);
    png_read_info(png, info);
    png_set_expand(png);
    png_set_strip_16(png);
    if (header.mode == Mode::rgba) {
      png_set_gray_to_rgb(png);
      png_set_add_alpha(png, 0xff, PNG_FILLER_AFTER);  // libpng may have dropped a faulty tRNS.
    }
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    matches = png_get_rowbytes(png, info) == row_bytes && png_get_image_height(png, info) == header.height;
  });
  if (!matches) {
    fail_header_mismatch();
  }
  reader.run([&](png_structp png, png_infop) {
    for (int pass = 0; pass < passes; ++pass) {
      for (std::size_t row = 0; row < header.height; ++row) {
        png_read_row(png, &pixels[row * row_bytes], nullptr);
      }
    }
  });
}

Bytes encode_png(const PixelView& pixels, const EncodeOptions& options) {
  const Bytes profile = profile_chunk(options.icc);
  const Bytes xmp = xmp_chunk(options.xmp);
  const std::size_t row_bytes = pixels.width * channels(pixels.mode);
  Bytes file;
  Png(Png::Direction::write).run([&](png_structp png, png_infop info) {
    png_set_write_fn(png, &file, write_bytes, [](png_structp) {});
    png_set_compression_level(png, options.compress_level);
    if (options.compress_level == 0) {
      png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
    }
    png_set_IHDR(png, info, pixels.width, pixels.height, 8, colour_type(pixels.mode), PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
    png_write_info(png, info);
    // As plain chunks, because png_set_iCCP() refuses some profiles that are in wide use.
    write_chunk(png, "iCCP", profile);
    write_chunk(png, "eXIf", options.exif);
    write_chunk(png, "iTXt", xmp);
    for (std::size_t row = 0; row < pixels.height; ++row) {
      png_write_row(png, &pixels.bytes[row * row_bytes]);
    }
    png_write_end(png, nullptr);
  });
  return file;
}

}  // namespace fgpu::codecs
