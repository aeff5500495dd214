#include <array>
#include <cstring>
#include <vector>

#include "broker/cpu/image/loops.hpp"

namespace fgpu::cpu {
namespace {

using ops::ImageShape;
using ops::Resample;
using ops::ResampleTable;

/// Both axes are resampled this many independent bytes at a time, all with the same weight.
constexpr int kLanes = 32;
using Lanes = std::array<std::uint8_t, kLanes>;

/// Makes `lanes` bytes of an output position, from input positions that are `stride` bytes apart.
template <typename Count>
void weigh(std::uint8_t* to, const std::uint8_t* from, std::size_t stride, const ResampleTable& table,
           int position, Count lanes) {
  const int first = table.first(position);
  const int taps = std::min(table.taps, table.from_length - first);
  const std::uint32_t* weights = table.weights(position);
  std::array<std::uint32_t, kLanes> sums;
  sums.fill(Resample::kHalf);
  from += first * stride;
  for (int tap = 0; tap < taps; ++tap, from += stride) {
    const int count = lanes;
    // Unrolled any sooner, it would not be vectorised.
#pragma GCC unroll 1
    for (int lane = 0; lane < count; ++lane) {
      sums[lane] += from[lane] * weights[tap];
    }
  }
  for (int lane = 0; lane < lanes; ++lane) {
    to[lane] = static_cast<std::uint8_t>(Resample::level_of_sum(sums[lane]));
  }
}

constexpr std::integral_constant<int, kLanes> kAllLanes;

/// A band is as many rows as fill the lanes. It is turned on its side, so that each column's bytes are
/// together.
FGPU_VECTORISED void resample_bands(const ImageArguments& image, int first_band, int end_band) {
  const ImageShape from_shape = image.inputs.shape;
  const ImageShape to_shape = image.to_shape;
  const ResampleTable table = image.resample_table(&ImageShape::width);
  std::vector<Lanes> columns(from_shape.width);
  ops::with_channels(to_shape.channels, [&](auto channels) {
    constexpr int kRows = kLanes / channels;
    for (int top = first_band * kRows; top < end_band * kRows; top += kRows) {
      const int rows = std::min(kRows, to_shape.height - top);
      for (int row = 0; row < rows; ++row) {
        const std::uint8_t* from = image.inputs.from + from_shape.row_offset(top + row);
        for (Lanes& column : columns) {
          std::memcpy(&column[row * channels], from, channels);
          from += channels;
        }
      }
      std::uint8_t* to = image.to + to_shape.row_offset(top);
      for (int x = 0; x < to_shape.width; ++x, to += channels) {
        Lanes made;
        weigh(made.data(), reinterpret_cast<const std::uint8_t*>(columns.data()), kLanes, table, x,
              kAllLanes);
        for (int row = 0; row < rows; ++row) {
          std::memcpy(to + to_shape.row_offset(row), &made[row * channels], channels);
        }
      }
    }
  });
}

FGPU_VECTORISED void resample_rows(const ImageArguments& image, int first_row, int end_row) {
  const ResampleTable table = image.resample_table(&ImageShape::height);
  const int row_bytes = image.to_shape.row_bytes();
  const std::uint8_t* from = image.inputs.from;
  for (int y = first_row; y < end_row; ++y) {
    std::uint8_t* to = image.to + image.to_shape.row_offset(y);
    int at = 0;
    for (; at + kLanes <= row_bytes; at += kLanes) {
      weigh(to + at, from + at, row_bytes, table, y, kAllLanes);
    }
    weigh(to + at, from + at, row_bytes, table, y, row_bytes % kLanes);
  }
}

}  // namespace

void resample_x(const ImageArguments& image, WorkerPool& workers) {
  const ImageShape& to = image.to_shape;
  share_items(workers, image, ops::divide_up(to.height, kLanes / to.channels),
              std::uint64_t{kLanes} * std::max(to.width, image.inputs.shape.width), resample_bands);
}

void resample_y(const ImageArguments& image, WorkerPool& workers) {
  share_items(workers, image, image.to_shape.height,
              image.to_shape.row_offset(image.resample.taps / static_cast<int>(kTapsAtOnce)), resample_rows);
}

}  // namespace fgpu::cpu
