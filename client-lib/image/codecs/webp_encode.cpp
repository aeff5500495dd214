#include <webp/encode.h>
#include <webp/mux.h>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/fork_delay.hpp"
#include "client-lib/image/codecs/formats.hpp"

namespace fgpu::codecs {
namespace {

constexpr int kDefaultQuality = 80;

int write_bytes(const std::uint8_t* bytes, std::size_t size_bytes, const WebPPicture* picture) {
  try {
    append(*static_cast<Bytes*>(picture->custom_ptr), {bytes, size_bytes});
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return 1;
}

bool import_pixels(const PixelView& pixels, WebPPicture& picture) {
  if (pixels.mode == Mode::rgba) {
    return WebPPictureImportRGBA(&picture, pixels.bytes.data(), picture.width * 4) != 0;
  }
  if (pixels.mode == Mode::rgb) {
    return WebPPictureImportRGB(&picture, pixels.bytes.data(), picture.width * 3) != 0;
  }
  // WebP has no grey.
  picture.use_argb = 1;
  if (WebPPictureAlloc(&picture) == 0) {
    return false;
  }
  for (std::size_t row = 0; row < pixels.height; ++row) {
    for (std::size_t column = 0; column < pixels.width; ++column) {
      picture.argb[row * picture.argb_stride + column] =
          0xff000000 | pixels.bytes[row * pixels.width + column] * 0x010101U;
    }
  }
  return true;
}

Bytes compress(const PixelView& pixels, const EncodeOptions& options) {
  WebPConfig config;
  WebPPicture picture;
  if (WebPConfigInit(&config) == 0 || WebPPictureInit(&picture) == 0) {
    fail(Status::internal, "libwebp is not the version that forkgpu was built with");
  }
  const std::unique_ptr<WebPPicture, decltype(&WebPPictureFree)> owner(&picture, WebPPictureFree);
  config.quality = static_cast<float>(options.quality.value_or(kDefaultQuality));
  // `exact` keeps the colour of transparent pixels too.
  config.lossless = config.exact = picture.use_argb = options.lossless ? 1 : 0;
  picture.width = static_cast<int>(pixels.width);
  picture.height = static_cast<int>(pixels.height);
  Bytes file;
  picture.writer = write_bytes;
  picture.custom_ptr = &file;

  const ForkDelay delay;
  if (import_pixels(pixels, picture) && WebPEncode(&config, &picture) != 0) {
    return file;
  }
  if (picture.error_code == VP8_ENC_ERROR_PARTITION0_OVERFLOW ||
      picture.error_code == VP8_ENC_ERROR_PARTITION_OVERFLOW ||
      picture.error_code == VP8_ENC_ERROR_FILE_TOO_BIG) {
    fail(Status::invalid_argument,
         "{}x{} pixels with this much detail do not fit in a WebP; lower the quality or the size",
         pixels.width, pixels.height);
  }
  throw std::bad_alloc();  // The options and the size were checked, which leaves only memory.
}

void check_mux(WebPMuxError result) {
  if (result == WEBP_MUX_MEMORY_ERROR) {
    throw std::bad_alloc();
  }
  if (result != WEBP_MUX_OK) {
    fail(Status::invalid_argument, "the metadata does not fit in a WebP");
  }
}

Bytes with_metadata(ByteView image, const EncodeOptions& options) {
  const std::unique_ptr<WebPMux, decltype(&WebPMuxDelete)> mux(WebPMuxNew(), WebPMuxDelete);
  if (!mux) {
    throw std::bad_alloc();
  }
  const WebPData bitstream{image.data(), image.size()};
  check_mux(WebPMuxSetImage(mux.get(), &bitstream, 0));
  for (const auto& [type, bytes] :
       {std::pair{"ICCP", options.icc}, {"EXIF", options.exif}, {"XMP ", options.xmp}}) {
    if (!bytes.empty()) {
      const WebPData chunk{bytes.data(), bytes.size()};
      check_mux(WebPMuxSetChunk(mux.get(), type, &chunk, 0));
    }
  }
  WebPData file{};
  const std::unique_ptr<WebPData, void (*)(WebPData*)> owner(&file, WebPDataClear);
  check_mux(WebPMuxAssemble(mux.get(), &file));
  return copy_of({file.bytes, file.size});
}

}  // namespace

Bytes encode_webp(const PixelView& pixels, const EncodeOptions& options) {
  Bytes image = compress(pixels, options);
  if (options.icc.empty() && options.exif.empty() && options.xmp.empty()) {
    return image;
  }
  return with_metadata(image, options);
}

}  // namespace fgpu::codecs
