#include "cuda/image/words.cuh"

using namespace fgpu;
using namespace fgpu::cuda;
using namespace fgpu::ops;

namespace {

/// How many input pixels of each row a block holds at once. The stride leaves room for the rest of a group of
/// taps that starts at the last of them, and is odd.
constexpr int kWindowPixels = 5 * kWarpThreads - (kTapsAtOnce - 1);
constexpr int kWindowStride = 5 * kWarpThreads + 1;
constexpr int kPerThread = kTileSide / kImageBlockWarps;

template <int kChannels>
struct Sums {
  std::uint32_t of[4] = {Resample::kHalf, Resample::kHalf, Resample::kHalf, Resample::kHalf};

  /// `word(i)` is what the i-th of a group of weights is for.
  template <typename Word>
  __device__ void add(const std::uint32_t* group, Word word) {
    const uint4 loaded = __ldg(reinterpret_cast<const uint4*>(group));
    const std::uint32_t weights[] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
    for (int tap = 0; tap < 4; ++tap) {
      const std::uint32_t levels = word(tap);
#pragma unroll
      for (int c = 0; c < kChannels; ++c) {
        of[c] += __byte_perm(levels, 0, 0x4440 + c) * weights[tap];
      }
    }
  }

  [[nodiscard]] __device__ std::uint32_t levels() const {
    return make_pixel<4>([&](int c) { return Resample::level_of_sum(of[c]); });
  }
};

/// Fills the window with `count` pixels of each of the tile's rows, a word each. Edges repeat.
template <int kChannels>
__device__ void load_window(const ImageInputs& inputs, std::uint32_t* window, int start, int count, int top) {
  const std::uint8_t* rows[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    rows[i] =
        inputs.from + inputs.shape.row_offset(min(top + warp() * kPerThread + i, inputs.shape.height - 1));
  }
#pragma unroll
  for (int column = 0; column < kWindowStride - 1; column += kWarpThreads) {
    const int at = column + lane();
    if (at < count) {
      const int offset = min(start + at, inputs.shape.width - 1) * kChannels;
#pragma unroll
      for (int i = 0; i < kPerThread; ++i) {
        window[(warp() * kPerThread + i) * kWindowStride + at] = load_bytes(rows[i] + offset, kChannels);
      }
    }
  }
}

/// A block makes a tile. A warp's threads each take a row and work on the same column, so they all read the
/// same weight, and no scale gives them a bank conflict.
template <int kChannels>
__device__ void resample_tile(const ImageArguments& image, std::uint32_t* window) {
  const ResampleTable table = image.resample_table(&ImageShape::width);
  const int2 block = block_in_rows_of(divide_up(table.to_length, kTileSide));
  const int left = block.x * kTileSide;
  const int top = block.y * kTileSide;
  const auto column = [&](int i) { return min(left + i * kImageBlockWarps + warp(), table.to_length - 1); };

  // A table that leaps further than its scale allows must not make every block walk the whole row.
  const int begin = table.first(left);
  const int furthest = begin + kTileSide * table.from_length / table.to_length + 2;
  const int end = min(table.first(min(left + kTileSide, table.to_length) - 1), furthest) + table.taps;

  Sums<kChannels> sums[kPerThread];
  for (int start = begin; start < end; start += kWindowPixels) {
    const int count = min(end - start, kWindowPixels);
    load_window<kChannels>(image.inputs, window, start, count + kTapsAtOnce - 1, top);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      const std::uint32_t* weights = table.weights(column(i));
      const int first = table.first(column(i)) - start;
      // The groups of taps that start in this window.
      const int end_tap = min(table.taps, count - first);
      for (int tap = (max(-first, 0) + 3) / 4 * 4; tap < end_tap; tap += 4) {
        const std::uint32_t* pixels = window + (lane() * kWindowStride + first + tap);
        sums[i].add(weights + tap, [&](int next) { return pixels[next]; });
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    window[lane() * kTileStride + i * kImageBlockWarps + warp()] = sums[i].levels();
  }
  __syncthreads();
  store_tile<kChannels>(image, window, left, top);
}

/// A thread makes four bytes of a row, whatever channels they are. `load(address, count)` reads them.
template <typename Load>
__device__ void resample_word(const ImageArguments& image, Load load) {
  const ResampleTable table = image.resample_table(&ImageShape::height);
  const int row_bytes = image.to_shape.row_bytes();
  const int2 block = block_in_rows_of(divide_up(row_bytes, 4 * kWarpThreads));
  const int offset = 4 * (block.x * kWarpThreads + lane());
  const int y = block.y * kImageBlockWarps + warp();
  if (offset >= row_bytes || y >= table.to_length) {
    return;
  }
  const int count = min(row_bytes - offset, 4);
  const int first = table.first(y);
  const std::uint8_t* column = image.inputs.from + offset;
  Sums<4> sums;
#pragma unroll 2
  for (int tap = 0; tap < table.taps; tap += 4) {
    sums.add(table.weights(y) + tap, [&](int next) {
      return load(column + image.to_shape.row_offset(min(first + tap + next, table.from_length - 1)), count);
    });
  }
  store_bytes(image.to + image.to_shape.row_offset(y) + offset, sums.levels(), count);
}

static_assert(kTapsAtOnce == 4 && kWindowStride >= kTileStride);

}  // namespace

extern "C" __global__ void __launch_bounds__(kImageBlockThreads, 4)
    resample_x(const __grid_constant__ ImageArguments image) {
  __shared__ std::uint32_t window[kTileSide * kWindowStride];
  with_channels(image.to_shape.channels,
                [&](auto channels) { resample_tile<decltype(channels)::value>(image, window); });
}

extern "C" __global__ void __launch_bounds__(kImageBlockThreads)
    resample_y(const __grid_constant__ ImageArguments image) {
  if (reinterpret_cast<std::uintptr_t>(image.inputs.from) % 4 == 0 && image.to_shape.row_bytes() % 4 == 0) {
    resample_word(image, [](const std::uint8_t* from, int) {
      return __ldg(reinterpret_cast<const std::uint32_t*>(from));
    });
  } else {
    resample_word(image, [](const std::uint8_t* from, int count) { return load_bytes(from, count); });
  }
}
