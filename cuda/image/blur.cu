#include "cuda/image/words.cuh"

using namespace fgpu;
using namespace fgpu::cuda;
using namespace fgpu::ops;

namespace {

/// Four sums of levels, in two words. A window of up to 257 levels fits.
struct PackedSums {
  std::uint32_t even = 0;
  std::uint32_t odd = 0;

  __device__ static PackedSums of(std::uint32_t levels) {
    return {__byte_perm(levels, 0, 0x4240), __byte_perm(levels, 0, 0x4341)};
  }

  __device__ PackedSums operator+(PackedSums other) const { return {even + other.even, odd + other.odd}; }
  __device__ PackedSums operator-(PackedSums other) const { return {even - other.even, odd - other.odd}; }

  __device__ std::uint32_t operator[](int byte) const {
    const std::uint32_t pair = byte % 2 == 0 ? even : odd;
    return byte < 2 ? pair & 0xFFFF : pair >> 16;
  }
};

static_assert(2 * kMaxBlurReach + 1 <= 257);

/// The image as lines to be blurred along: rows of pixels, or columns that are four bytes wide.
struct Lines {
  __device__ explicit Lines(const ImageArguments& image)
      : shape(image.to_shape),
        are_columns(image.blur.is_vertical),
        count(are_columns ? divide_up(shape.row_bytes(), 4) : shape.height),
        length(are_columns ? shape.height : shape.width) {}

  /// Calls `use(index in the tile, offset in the image, byte count)` for `positions` of kTileSide lines, so
  /// that a warp's threads are neighbours in the image.
  template <typename Use>
  __device__ void for_each(int first_line, int start, int positions, Use use) const {
    if (are_columns) {
      const int offset = 4 * (first_line + lane());
#pragma unroll 4
      for (int at = warp(); at < positions; at += kImageBlockWarps) {
        if (offset < shape.row_bytes()) {
          use(at * kTileStride + lane(), shape.row_offset(start + at) + offset,
              min(shape.row_bytes() - offset, 4));
        }
      }
      return;
    }
    for (int at = lane(); at < positions; at += kWarpThreads) {
#pragma unroll
      for (int step = 0; step < kTileSide; step += kImageBlockWarps) {
        if (const int line = step + warp(); first_line + line < count) {
          use(at * kTileStride + line, shape.row_offset(first_line + line) + (start + at) * shape.channels,
              shape.channels);
        }
      }
    }
  }

  ImageShape shape;
  bool are_columns;
  int count;
  int length;
};

/// Slides the window along this thread's line, from `begin` to `end`. Edges repeat.
__device__ void blur_run(const BoxBlur& box, std::uint32_t* to, const std::uint32_t* from, int begin, int end,
                         int length) {
  const auto at = [&](int position) {
    return PackedSums::of(from[min(max(position, 0), length - 1) * kTileStride + lane()]);
  };
  PackedSums inner;
  for (int position = begin - box.radius; position <= begin + box.radius; ++position) {
    inner = inner + at(position);
  }
  PackedSums before = at(begin - box.radius - 1);
  for (int position = begin; position < end; ++position) {
    const PackedSums after = at(position + box.radius + 1);
    const PackedSums edges = before + after;
    to[position * kTileStride + lane()] = make_pixel<4>([&](int c) { return box.level(inner[c], edges[c]); });
    before = at(position - box.radius);
    inner = inner + after - before;
  }
}

}  // namespace

/// All of an axis's passes, in shared memory. A block loads its part of the lines with as much on each side
/// as the passes reach, and each pass makes only what the later ones need.
extern "C" __global__ void __launch_bounds__(kImageBlockThreads)
    blur(const __grid_constant__ ImageArguments image) {
  extern __shared__ std::uint32_t tiles[];
  const BoxBlur& box = image.blur;
  const Lines lines(image);
  const int2 block = block_in_rows_of(divide_up(lines.count, kTileSide));
  const int first_line = block.x * kTileSide;
  const int start = block.y * kBlurBlockLength;
  const int made = min(lines.length - start, kBlurBlockLength);
  const int reach = box.passes * (box.radius + 1);
  const int lead = min(start, reach);
  const int loaded = min(lines.length - start, kBlurBlockLength + reach) + lead;

  std::uint32_t* from = tiles;
  std::uint32_t* to = tiles + (kBlurBlockLength + 2 * reach) * kTileStride;
  lines.for_each(first_line, start - lead, loaded, [&](int index, std::size_t offset, int count) {
    from[index] = load_bytes(image.inputs.from + offset, count);
  });
  __syncthreads();
  for (int later = box.passes - 1; later >= 0; --later) {
    const int begin = max(lead - later * (box.radius + 1), 0);
    const int end = min(lead + made + later * (box.radius + 1), loaded);
    const int run = divide_up(end - begin, kImageBlockWarps);
    if (const int own = begin + warp() * run; own < end) {
      blur_run(box, to, from, own, min(own + run, end), loaded);
    }
    __syncthreads();
    std::uint32_t* const spare = from;
    from = to;
    to = spare;
  }
  lines.for_each(first_line, start, made, [&](int index, std::size_t offset, int count) {
    store_bytes(image.to + offset, from[lead * kTileStride + index], count);
  });
}

/// One pass of any radius. A thread slides along one channel of a line, for a run that grows with the radius,
/// so that summing the first window costs a pixel no more.
extern "C" __global__ void __launch_bounds__(kImageBlockThreads)
    wide_blur(const __grid_constant__ ImageArguments image) {
  const BoxBlur& box = image.blur;
  const ImageShape& shape = image.to_shape;
  const int lines = box.is_vertical ? shape.row_bytes() : shape.height * shape.channels;
  const int2 block = block_in_rows_of(divide_up(lines, kImageBlockThreads));
  const int line = block.x * kImageBlockThreads + thread_in_block();
  if (line >= lines) {
    return;
  }
  const int last = (box.is_vertical ? shape.height : shape.width) - 1;
  const std::size_t stride = box.is_vertical ? shape.row_bytes() : shape.channels;
  const std::size_t origin =
      box.is_vertical ? line : shape.row_offset(line / shape.channels) + line % shape.channels;
  const auto at = [&](int position) -> std::uint32_t {
    return __ldg(image.inputs.from + origin + min(max(position, 0), last) * stride);
  };
  const int begin = block.y * wide_blur_run(box);
  const int end = min(begin + wide_blur_run(box), last + 1);

  std::uint32_t inner = at(0) * max(box.radius - begin, 0) + at(last) * max(begin + box.radius - last, 0);
  for (int position = max(begin - box.radius, 0); position <= min(begin + box.radius, last); ++position) {
    inner += at(position);
  }
  std::uint32_t before = at(begin - box.radius - 1);
  for (int position = begin; position < end; ++position) {
    const std::uint32_t after = at(position + box.radius + 1);
    image.to[origin + position * stride] = static_cast<std::uint8_t>(box.level(inner, before + after));
    before = at(position - box.radius);
    inner += after - before;
  }
}
