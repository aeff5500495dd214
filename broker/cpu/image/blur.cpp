#include <array>
#include <vector>

#include "broker/cpu/image/loops.hpp"

namespace fgpu::cpu {
namespace {

using ops::BoxBlur;

/// Columns are blurred in strips of this many bytes.
constexpr int kStripBytes = 256;

/// Positions along the blur, each of which is some bytes in a row.
template <typename Byte>
struct Line {
  Byte* data;
  std::size_t stride;
};

/// Slides the window along the line. Edges repeat.
template <int kMostLanes, typename Count>
void blur_once(const BoxBlur box, Line<std::uint8_t> to, Line<const std::uint8_t> from, int length,
               Count lanes) {
  const auto at = [&](int position) { return from.data + std::clamp(position, 0, length - 1) * from.stride; };
  std::array<std::uint32_t, kMostLanes> inner{};
  const auto add = [&](int position, std::uint32_t times) {
    const std::uint8_t* levels = at(position);
    for (int lane = 0; lane < lanes; ++lane) {
      inner[lane] += levels[lane] * times;
    }
  };
  add(0, box.radius);
  add(length - 1, std::max(box.radius - (length - 1), 0));
  for (int position = 0; position <= std::min(box.radius, length - 1); ++position) {
    add(position, 1);
  }
  for (int position = 0; position < length; ++position) {
    const std::uint8_t* before = at(position - box.radius - 1);
    const std::uint8_t* leaving = at(position - box.radius);
    const std::uint8_t* after = at(position + box.radius + 1);
    std::uint8_t* __restrict made = to.data + position * to.stride;
    for (int lane = 0; lane < lanes; ++lane) {
      const std::uint32_t sum = inner[lane];
      inner[lane] = sum + after[lane] - leaving[lane];
      made[lane] = static_cast<std::uint8_t>(box.level(sum, before[lane] + after[lane]));
    }
  }
}

/// Three passes go from the input to the output, to `spare`, and back.
template <int kMostLanes, typename Count>
void blur_line(const ImageArguments& image, std::size_t offset, std::size_t stride, int length, Count lanes,
               std::vector<std::uint8_t>& spare) {
  const auto spare_stride = static_cast<std::size_t>(lanes);
  spare.resize(image.blur.passes > 1 ? spare_stride * length : 0);
  Line<const std::uint8_t> from{image.inputs.from + offset, stride};
  for (int pass = 0; pass < image.blur.passes; ++pass) {
    const auto to = pass == 1 ? Line<std::uint8_t>{spare.data(), spare_stride}
                              : Line<std::uint8_t>{image.to + offset, stride};
    blur_once<kMostLanes>(image.blur, to, from, length, lanes);
    from = {to.data, to.stride};
  }
}

FGPU_VECTORISED void blur_rows(const ImageArguments& image, int first, int end) {
  std::vector<std::uint8_t> spare;
  ops::with_channels(image.to_shape.channels, [&](auto channels) {
    for (int y = first; y < end; ++y) {
      blur_line<channels>(image, image.to_shape.row_offset(y), channels, image.to_shape.width, channels,
                          spare);
    }
  });
}

FGPU_VECTORISED void blur_strips(const ImageArguments& image, int first, int end) {
  std::vector<std::uint8_t> spare;
  const int row_bytes = image.to_shape.row_bytes();
  for (int offset = first * kStripBytes; offset < end * kStripBytes; offset += kStripBytes) {
    blur_line<kStripBytes>(image, offset, row_bytes, image.to_shape.height,
                           std::min(kStripBytes, row_bytes - offset), spare);
  }
}

}  // namespace

void blur(const ImageArguments& image, WorkerPool& workers) {
  const ops::ImageShape& shape = image.to_shape;
  if (image.blur.is_vertical) {
    share_items(workers, image, ops::divide_up(shape.row_bytes(), kStripBytes),
                std::uint64_t{kStripBytes} * shape.height, blur_strips);
  } else {
    share_items(workers, image, shape.height, shape.row_bytes(), blur_rows);
  }
}

}  // namespace fgpu::cpu
