#include "client-lib/image/resample_table.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "protocol/ops/image_tables.hpp"
#include "protocol/range.hpp"

// The order of the arithmetic, and which of it is in float, decide the last bit of a weight.
namespace fgpu::image {
namespace {

constexpr double kOne = 1 << kWeightBits;

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double support_of(fgpu_image_filter filter) {
  switch (filter) {
    case FGPU_IMAGE_LANCZOS:
      return 3;
    case FGPU_IMAGE_BICUBIC:
      return 2;
    case FGPU_IMAGE_BILINEAR:
    case FGPU_IMAGE_HAMMING:
      return 1;
    default:
      return 0.5;
  }
}

double response(fgpu_image_filter filter, double x) {
  if (filter == FGPU_IMAGE_BOX) {
    return x > -0.5 && x <= 0.5 ? 1 : 0;
  }
  if (filter == FGPU_IMAGE_LANCZOS) {
    return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
  }
  const double distance = std::abs(x);
  if (distance >= support_of(filter)) {
    return 0;
  }
  if (filter == FGPU_IMAGE_BILINEAR) {
    return 1 - distance;
  }
  if (filter == FGPU_IMAGE_HAMMING) {
    return distance == 0 ? 1 : sinc(distance) * (0.54F + 0.46F * std::cos(distance * std::numbers::pi));
  }
  return distance < 1 ? (1.5 * distance - 2.5) * distance * distance + 1
                      : (((distance - 5) * distance + 8) * distance - 4) * -0.5;
}

double scale_of(const Resampling& axis) {
  return static_cast<double>(axis.end - axis.start) / axis.to_length;
}

/// A filter widens to cover all the pixels that it shrinks.
double stretch_of(const Resampling& axis) { return std::max(scale_of(axis), 1.0); }

double reach_of(const Resampling& axis) { return support_of(axis.filter) * stretch_of(axis); }

/// The position is added up, not multiplied out. One that falls off the end gives 0.
void fill_nearest(const Resampling& axis, std::span<std::int32_t> weights, std::span<std::int32_t> firsts) {
  const double scale = scale_of(axis);
  double position = axis.start + scale * 0.5;
  for (std::size_t at = 0; at < firsts.size(); ++at, position += scale) {
    firsts[at] = static_cast<std::int32_t>(position);
    weights[at * kTapsAtOnce] = position < axis.from_length ? 1 << kWeightBits : 0;
  }
}

void fill_filtered(const Resampling& axis, std::span<std::int32_t> weights, std::span<std::int32_t> firsts) {
  const double scale = scale_of(axis);
  const double reach = reach_of(axis);
  const double shrink = 1 / stretch_of(axis);
  const std::uint32_t taps = axis.taps();
  std::vector<double> row;
  for (std::size_t at = 0; at < firsts.size(); ++at) {
    const double centre = axis.start + (static_cast<double>(at) + 0.5) * scale;
    // NOLINTBEGIN(bugprone-incorrect-roundings): truncating is the rule.
    const int first = std::max(static_cast<int>(centre - reach + 0.5), 0);
    const int end = std::min(static_cast<int>(centre + reach + 0.5), static_cast<int>(axis.from_length));
    // NOLINTEND(bugprone-incorrect-roundings)
    double sum = 0;
    row.clear();
    for (int pixel = first; pixel < end; ++pixel) {
      sum += row.emplace_back(response(axis.filter, (pixel - centre + 0.5) * shrink));
    }
    std::ranges::transform(row, &weights[at * taps], [&](double weight) {
      const double scaled = (sum != 0 ? weight / sum : weight) * kOne;
      return static_cast<std::int32_t>(scaled + std::copysign(0.5, scaled));
    });
    firsts[at] = first;
  }
}

}  // namespace

std::uint32_t Resampling::taps() const {
  // More than any error in rounding a window's two ends.
  constexpr double kSlack = 1e-6;
  const auto span = static_cast<std::uint32_t>(2 * reach_of(*this) + kSlack) + 1;
  return round_up(filter == FGPU_IMAGE_NEAREST ? 1 : std::min(span, from_length), kTapsAtOnce);
}

Rows Resampling::needed() const {
  const double margin = reach_of(*this) + 2;
  const auto first = static_cast<std::uint32_t>(std::max(start - margin, 0.0));
  return {first, static_cast<std::uint32_t>(std::min<double>(end + margin, from_length)) - first};
}

Bytes make_table(const Resampling& axis) {
  std::vector<std::int32_t> table(axis.table_bytes() / sizeof(std::int32_t));
  const std::span firsts = std::span(table).last(axis.to_length);
  (axis.filter == FGPU_IMAGE_NEAREST ? fill_nearest : fill_filtered)(axis, table, firsts);
  for (std::int32_t& first : firsts) {
    first -= static_cast<std::int32_t>(axis.skipped);
  }
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(table.data());
  return {bytes, bytes + axis.table_bytes()};
}

}  // namespace fgpu::image
