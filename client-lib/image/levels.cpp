// The steps that change each pixel's levels by itself.
#include <algorithm>
#include <cmath>

#include "client-lib/image/codecs/colour.hpp"
#include "client-lib/image/plan.hpp"
#include "client-lib/image/steps.hpp"
#include "protocol/ops/image_tables.hpp"

namespace fgpu::image {
namespace {

/// Far more than takes any colour out of sRGB.
constexpr double kMaxLabShift = 1000;

ColourTable make_srgb_table() noexcept {
  ColourTable table{};
  for (std::uint32_t level = 0; level < kLevels; ++level) {
    const double value = level / 255.0;
    const double light = value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
    table.light[0][level] = table.light[1][level] = table.light[2][level] = static_cast<float>(light);
  }
  for (std::uint32_t at = 0; at < ColourTable::kSteps; ++at) {
    const double light = std::pow(at / (ColourTable::kSteps - 1.0), 2);
    const double value = light <= 0.0031308 ? 12.92 * light : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
    table.level[at] = static_cast<std::uint8_t>(std::lround(255 * value));
  }
  return table;
}

/// Made as the library loads, when no fork can find it half made.
const ColourTable srgb_table = make_srgb_table();

NodePointer colour_table_node(const ColourTable& table) {
  return table_node(table_of<ColourTable>({&table, 1}));
}

NodePointer sum_of_levels(const Image& image) {
  return make_node(sizeof(std::uint64_t), {image.node}, [](Plan& plan, std::span<const fgpu_array> levels) {
    const fgpu_array bytes = plan.scratch(sizeof(std::uint64_t));
    const fgpu_array sum{nullptr, bytes.buffer, 0, 1, FGPU_UINT64};
    check_call(fgpu_job_reduce(plan.job(), FGPU_SUM, &sum, levels.data()));
    return bytes;
  });
}

}  // namespace

Image convert(const Image& image, std::int64_t channels) {
  const wire::ImageShape shape = checked_shape(image.width(), image.height(), channels);
  return channels == image.channels() ? image : step(image, wire::ChangeModeT{{}, shape.channels()});
}

Image apply_alpha(const Image& image, wire::AlphaUse use) {
  return image.channels() == 4 ? step(image, wire::ApplyAlphaT{{}, use}) : image;
}

Image point(const Image& image, ByteView table) {
  if (table.size() != kLevels * image.channels()) {
    fail(Status::invalid_argument, "the table has {} levels, but an image with {} channels needs {}",
         table.size(), image.channels(), kLevels * image.channels());
  }
  const auto whole = std::make_shared<Bytes>(4 * kLevels);
  std::ranges::copy(table, whole->begin());
  return step(image, wire::LookUpT(), table_node(whole));
}

Image brightness(const Image& image, double factor) {
  const float gain = checked_float(factor, "factor");
  Bytes table(kLevels * image.channels());
  for (std::size_t at = 0; at < table.size(); ++at) {
    const auto level = static_cast<float>(at % kLevels);
    table[at] = static_cast<std::uint8_t>(at / kLevels == 3 ? level : std::clamp(gain * level, 0.0F, 255.0F));
  }
  return point(image, table);
}

Image contrast(const Image& image, double factor) {
  return step(image, wire::ContrastT{{}, checked_float(factor, "factor")}, sum_of_levels(convert(image, 1)));
}

Image saturation(const Image& image, double factor) {
  const wire::SaturateT saturate{{}, checked_float(factor, "factor")};
  return image.channels() == 1 ? image : step(image, saturate);
}

Image shift_lab(const Image& image, double l, double a, double b) {
  const auto shift = [](double amount) {
    return checked_float(amount, "a shift in L*a*b*", -kMaxLabShift, kMaxLabShift);
  };
  return step(convert(image, std::max(image.channels(), 3U)),
              wire::ShiftLabT{{}, shift(l), shift(a), shift(b)}, colour_table_node(srgb_table));
}

Image mix_colours(const Image& image, const codecs::MatrixProfile& profile) {
  ColourTable table = srgb_table;
  for (std::size_t channel = 0; channel < profile.curves.size(); ++channel) {
    std::ranges::copy(profile.curves[channel], table.light[channel]);
  }
  std::ranges::copy(profile.matrix, table.matrix);
  return step(image, wire::MixColoursT(), colour_table_node(table));
}

}  // namespace fgpu::image
