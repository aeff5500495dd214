#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>

#include "client-lib/image/codecs/fields.hpp"
#include "client-lib/image/codecs/fork_delay.hpp"
#include "client-lib/image/codecs/formats.hpp"
#include "protocol/range.hpp"

namespace fgpu::codecs {
namespace {

/// A file's chunks. It and its results point into the file.
class Container {
 public:
  explicit Container(ByteView file) {
    if (format_of(file) != Format::webp) {
      fail_header_mismatch();
    }
    const std::size_t size_bytes = std::size_t{little_endian(file, 4, 4)} + 8;
    if (size_bytes > file.size()) {
      fail(Status::bad_image, "the WebP is truncated: it ends after {} of its {} bytes", file.size(),
           size_bytes);
    }
    const WebPData data{file.data(), size_bytes};
    chunks_.reset(WebPDemux(&data));
    if (!chunks_ || WebPGetFeatures(data.bytes, data.size, &features_) != VP8_STATUS_OK ||
        WebPDemuxGetFrame(chunks_.get(), 1, &first_frame_) == 0) {
      fail(Status::bad_image, "the WebP is damaged: its chunks or its header are malformed");
    }
  }
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  ~Container() { WebPDemuxReleaseIterator(&first_frame_); }

  [[nodiscard]] Header header() const {
    return {.format = Format::webp,
            .width = WebPDemuxGetI(chunks_.get(), WEBP_FF_CANVAS_WIDTH),
            .height = WebPDemuxGetI(chunks_.get(), WEBP_FF_CANVAS_HEIGHT),
            .mode = features_.has_alpha != 0 ? Mode::rgba : Mode::rgb};
  }

  [[nodiscard]] const WebPIterator& first_frame() const { return first_frame_; }

  /// Empty if there is none.
  [[nodiscard]] Bytes chunk(const char* type) const {
    WebPChunkIterator found{};
    WebPDemuxGetChunk(chunks_.get(), type, 1, &found);
    const ByteView bytes{found.chunk.bytes, found.chunk.size};
    WebPDemuxReleaseChunkIterator(&found);
    return copy_of(bytes);
  }

 private:
  std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks_{nullptr, WebPDemuxDelete};
  WebPBitstreamFeatures features_{};
  WebPIterator first_frame_{};
};

}  // namespace

Header probe_webp(ByteView file, std::uint64_t max_pixels) {
  const Container container(file);
  Header header = container.header();
  check_pixel_count(header, max_pixels);
  header.metadata = {container.chunk("ICCP"), container.chunk("EXIF"), container.chunk("XMP ")};
  return header;
}

void decode_webp(ByteView file, const Header& header, std::span<std::uint8_t> pixels) {
  const Container container(file);
  const WebPIterator& frame = container.first_frame();
  const Range columns{static_cast<std::uint64_t>(frame.x_offset), static_cast<std::uint64_t>(frame.width)};
  const Range rows{static_cast<std::uint64_t>(frame.y_offset), static_cast<std::uint64_t>(frame.height)};
  if (!columns.fits(header.width) || !rows.fits(header.height)) {
    fail_header_mismatch();
  }
  // An animation's first frame may cover only part of the canvas, whose rest is transparent black.
  if (columns.size != header.width || rows.size != header.height) {
    std::ranges::fill(pixels, 0);
  }
  const std::size_t row_bytes = header.width * channels(header.mode);
  const auto target = pixels.subspan(rows.start * row_bytes + columns.start * channels(header.mode));

  WebPDecoderConfig config;
  if (WebPInitDecoderConfig(&config) == 0) {
    fail(Status::internal, "libwebp is not the version that forkgpu was built with");
  }
  config.output.colorspace = header.mode == Mode::rgba ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {target.data(), static_cast<int>(row_bytes), target.size()};
  const ForkDelay delay;
  const VP8StatusCode status = WebPDecode(frame.fragment.bytes, frame.fragment.size, &config);
  if (status == VP8_STATUS_OUT_OF_MEMORY) {
    throw std::bad_alloc();
  }
  if (status != VP8_STATUS_OK) {
    const bool is_short = status == VP8_STATUS_NOT_ENOUGH_DATA || status == VP8_STATUS_SUSPENDED;
    fail(Status::bad_image, "the WebP is damaged: its image data {}",
         is_short ? "ends early" : "is malformed");
  }
}

}  // namespace fgpu::codecs
