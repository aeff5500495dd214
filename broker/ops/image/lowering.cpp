#include "broker/ops/image/lowering.hpp"

#include <algorithm>

#include "broker/ops/image/arguments.hpp"
#include "protocol/ops/image.hpp"

namespace fgpu::ops {
namespace {

int as_int(std::uint32_t checked) { return static_cast<int>(checked); }

ImageShape shape_of(const wire::ImageShape& shape) {
  return {as_int(shape.width()), as_int(shape.height()), as_int(shape.channels())};
}

int tiles(int across, int down) { return divide_up(across, kTileSide) * divide_up(down, kTileSide); }

int row_words(const ImageShape& shape) { return divide_up(shape.row_bytes(), sizeof(std::uint32_t)); }

/// Takes operations that image_operands() has checked.
class Lowering {
 public:
  explicit Lowering(const ImageArguments& arguments) : arguments_(arguments), to_(arguments.to_shape) {}

  std::vector<BuiltinLaunch> launches;

  void lower(const wire::Resample& resample) {
    arguments_.resample = {as_int(resample.taps())};
    if (resample.axis() == wire::Axis::x) {
      launch(Builtin::resample_x, tiles(to_.width, to_.height));
    } else {
      launch(Builtin::resample_y,
             divide_up(row_words(to_), kWarpThreads) * divide_up(to_.height, kImageBlockWarps));
    }
  }

  void lower(const wire::BoxBlur& blur) {
    const bool is_vertical = blur.axis() == wire::Axis::y;
    const std::uint32_t edge_weight = ((1U << 24) - (2 * blur.radius() + 1) * blur.weight()) / 2;
    arguments_.blur = {is_vertical, as_int(blur.passes()), as_int(blur.radius()), blur.weight(), edge_weight};
    const int length = is_vertical ? to_.height : to_.width;
    const std::uint32_t reach = blur.passes() * (blur.radius() + 1);
    if (reach <= kMaxBlurReach) {
      launch(Builtin::blur,
             divide_up(is_vertical ? row_words(to_) : to_.height, kTileSide) *
                 divide_up(length, kBlurBlockLength),
             2 * (kBlurBlockLength + 2 * reach) * kTileStride * sizeof(std::uint32_t));
    } else {
      const int lines = is_vertical ? to_.row_bytes() : to_.height * to_.channels;
      launch(Builtin::wide_blur,
             divide_up(lines, kImageBlockThreads) * divide_up(length, wide_blur_run(arguments_.blur)));
    }
  }

  void lower(const wire::Rearrange& window) {
    arguments_.rearrange = {window.flip_x(), window.flip_y(), window.swap_axes(),
                            window.left(),   window.top(),    window.fill()};
    launch(Builtin::rearrange, tiles(to_.width, to_.height));
  }

  void lower(const wire::Histogram&) {
    // Each block ends with an atomic addition for each of its counts, so it should first count many pixels.
    constexpr int kBlockPixels = 32 * kImageBlockThreads;
    constexpr int kMostBlocks = 1024;
    const Range counts{reinterpret_cast<Address>(arguments_.to),
                       sizeof(std::uint64_t) * kLevels * to_.channels};
    launches.push_back(lower_fill(counts, 0, sizeof(std::uint64_t)));
    launch(Builtin::histogram, std::min(divide_up(to_.pixels(), kBlockPixels), kMostBlocks));
  }

  void lower(const wire::ChangeMode& change) { apply(ChangeMode{change.channels() == 1}); }

  void lower(const wire::ApplyAlpha& alpha) {
    if (alpha.use() == wire::AlphaUse::premultiply) {
      apply(Premultiply{});
    } else if (alpha.use() == wire::AlphaUse::unpremultiply) {
      apply(Unpremultiply{});
    } else {
      apply(FlattenOnWhite{});
    }
  }

  void lower(const wire::LookUp&) { apply(LookUp{}); }

  void lower(const wire::Contrast& contrast) { apply(Contrast{contrast.factor()}); }

  void lower(const wire::Saturate& saturate) { apply(Saturate{saturate.factor()}); }

  void lower(const wire::Sharpen& sharpen) { apply(Sharpen{sharpen.percent(), sharpen.threshold()}); }

  void lower(const wire::Convolve& convolve) {
    apply(Convolve{as_int(convolve.width()), as_int(convolve.height()), convolve.offset()});
  }

  void lower(const wire::Composite& composite) {
    apply(Composite{shape_of(*composite.overlay()), composite.left(), composite.top()});
  }

  void lower(const wire::MixColours&) { apply(MixColours{}); }

  void lower(const wire::ShiftLab& shift) {
    const float y = shift.l() / 116;
    apply(ShiftLab{{y + shift.a() / 500, y, y - shift.b() / 200}});
  }

 private:
  template <typename Effect>
  void apply(const Effect& effect) {
    arguments_.effect = AnyEffect(effect);
    launch(Builtin::effect, divide_up(to_.pixels(), kImageBlockThreads * kEffectThreadPixels));
  }

  void launch(Builtin kernel, int blocks, std::size_t shared_bytes = 0) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(&arguments_);
    launches.push_back({kernel,
                        {{static_cast<std::uint32_t>(blocks), 1, 1},
                         {kWarpThreads, kImageBlockWarps, 1},
                         static_cast<std::uint32_t>(shared_bytes)},
                        {bytes, bytes + sizeof arguments_}});
  }

  ImageArguments arguments_;
  ImageShape to_;
};

}  // namespace

std::vector<BuiltinLaunch> lower_image(const wire::ImageStep& step, Range to, Range from, Range second) {
  const ImageOperands operands = image_operands(step);
  operands.check_sizes(to.size, from.size, second.size);
  if (to.overlaps(from) || to.overlaps(second) || to.start % operands.to.alignment_bytes != 0 ||
      second.start % operands.second.alignment_bytes != 0) {
    fail(Status::invalid_argument, "an image step's output overlaps an input, or a table is not aligned");
  }
  Lowering lowering({reinterpret_cast<std::uint8_t*>(to.start),
                     shape_of(operands.result),
                     {reinterpret_cast<const std::uint8_t*>(from.start),
                      reinterpret_cast<const std::uint8_t*>(second.start), shape_of(*step.input())}});
  visit_operation(step, [&](const auto& operation) { lowering.lower(operation); });
  return std::move(lowering.launches);
}

}  // namespace fgpu::ops
