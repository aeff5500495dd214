#include <algorithm>
#include <cmath>

#include "client-lib/image/plan.hpp"
#include "client-lib/image/resample_table.hpp"
#include "client-lib/image/steps.hpp"

namespace fgpu::image {
namespace {

void check_filter(fgpu_image_filter filter) {
  if (static_cast<unsigned>(filter) > FGPU_IMAGE_HAMMING) {
    fail(Status::invalid_argument, "{} is not a resampling filter", static_cast<int>(filter));
  }
}

double ratio(std::int64_t over, std::int64_t under) {
  return static_cast<double>(over) / static_cast<double>(under);
}

/// Half-way goes to the even number.
std::int32_t nearest(double value) { return static_cast<std::int32_t>(std::nearbyint(value)); }

bool changes(const Resampling& axis) {
  return axis.to_length != axis.from_length || axis.start != 0 ||
         axis.end != static_cast<float>(axis.to_length);
}

Image resample(const Image& image, wire::Axis along, const Resampling& axis, Rows rows = {}) {
  if (!changes(axis)) {
    return image;
  }
  // The table is made only if a job needs it.
  NodePointer table =
      make_node(axis.table_bytes(), {}, [axis](Plan& plan, auto) { return plan.upload(cached_table(axis)); });
  return step(image, wire::ResampleT{{}, along, axis.to_length, axis.taps()}, std::move(table), rows);
}

/// The first pass is rounded to bytes, so the order shows. It is that of Pillow 12.2.
Image resample_both(const Image& image, const Resampling& x, Resampling y) {
  constexpr std::uint32_t kVeryTall = 100;
  if (!changes(x) || !changes(y) ||
      (y.from_length > kVeryTall * x.from_length && y.to_length < y.from_length)) {
    return resample(resample(image, wire::Axis::y, y), wire::Axis::x, x);
  }
  const Rows rows = y.needed();
  y.skipped = rows.first;
  return resample(resample(image, wire::Axis::x, x, rows), wire::Axis::y, y);
}

/// Of the whole numbers on each side of `length`, the one with the smaller error.
template <typename ErrorOf>
std::int64_t closer_side(double length, ErrorOf error_of) {
  const double below = std::floor(length);
  const double above = std::ceil(length);
  return static_cast<std::int64_t>(below >= 1 && error_of(below) <= error_of(above) ? below : above);
}

}  // namespace

Image resize(const Image& image, Size size, fgpu_image_filter filter, std::optional<Box> box) {
  check_filter(filter);
  const wire::ImageShape shape = checked_shape(size.width, size.height, image.channels());
  const Box edges = box.value_or(Box{0, 0, 1.0 * image.width(), 1.0 * image.height()});
  const auto axis = [&](std::uint32_t from_length, std::uint32_t to_length, double start, double end) {
    const Resampling made{filter, from_length, to_length, checked_float(start, "box"),
                          checked_float(end, "box")};
    if (made.start < 0 || made.end < made.start || made.end > static_cast<float>(from_length)) {
      fail(Status::invalid_argument, "the box ({}, {}, {}, {}) does not lie within an image of {} by {}",
           edges[0], edges[1], edges[2], edges[3], image.width(), image.height());
    }
    return made;
  };
  const Resampling x = axis(image.width(), shape.width(), edges[0], edges[2]);
  const Resampling y = axis(image.height(), shape.height(), edges[1], edges[3]);
  if (!changes(x) && !changes(y)) {
    return image;
  }
  const auto weighed = [&](const Image& colours, wire::AlphaUse use) {
    return filter == FGPU_IMAGE_NEAREST ? colours : apply_alpha(colours, use);
  };
  const auto only_crops = [](const Resampling& each) {
    return each.start == std::floor(each.start) &&
           each.end - each.start == static_cast<float>(each.to_length);
  };
  const Image input = weighed(image, wire::AlphaUse::premultiply);
  return weighed(only_crops(x) && only_crops(y) ? window(input, nearest(x.start), nearest(y.start), size)
                                                : resample_both(input, x, y),
                 wire::AlphaUse::unpremultiply);
}

Image thumbnail(const Image& image, Size size, fgpu_image_filter filter) {
  check_filter(filter);
  if (size.width < 1 || size.height < 1) {
    fail(Status::invalid_argument, "no thumbnail fits within {} by {}", size.width, size.height);
  }
  if (size.width >= image.width() && size.height >= image.height()) {
    return image;
  }
  const double aspect = ratio(image.width(), image.height());
  const auto width = static_cast<double>(size.width);
  const auto height = static_cast<double>(size.height);
  if (width / height >= aspect) {
    size.width = closer_side(height * aspect, [&](double side) { return std::abs(aspect - side / height); });
  } else {
    size.height = closer_side(width / aspect, [&](double side) { return std::abs(aspect - width / side); });
  }
  return resize(image, size, filter);
}

Image fit(const Image& image, Size size, fgpu_image_filter filter, double bleed, Centering centering) {
  checked_shape(size.width, size.height, image.channels());
  if (std::isnan(bleed) || bleed < 0 || bleed >= 0.5) {
    bleed = 0;
  }
  const std::array<double, 2> margin{bleed * image.width(), bleed * image.height()};
  const std::array<double, 2> live{image.width() - margin[0] * 2, image.height() - margin[1] * 2};
  const double wanted = ratio(size.width, size.height);
  std::array<double, 2> kept = live;
  if (live[0] / live[1] > wanted) {
    kept[0] = wanted * live[1];
  } else if (live[0] / live[1] < wanted) {
    kept[1] = live[0] / wanted;
  }
  Box box;
  for (const std::size_t axis : {0, 1}) {
    const double share = centering[axis] >= 0 && centering[axis] <= 1 ? centering[axis] : 0.5;
    box[axis] = std::max(margin[axis] + (live[axis] - kept[axis]) * share, 0.0);
    box[axis + 2] = box[axis] + kept[axis];
  }
  return resize(image, size, filter, box);
}

Image pad(const Image& image, Size size, fgpu_image_filter filter, std::uint32_t colour,
          Centering centering) {
  check_filter(filter);
  checked_shape(size.width, size.height, image.channels());
  const double aspect = ratio(image.width(), image.height());
  Size inner = size;
  if (aspect > ratio(size.width, size.height)) {
    inner.height = nearest(ratio(image.height(), image.width()) * static_cast<double>(size.width));
  } else if (aspect < ratio(size.width, size.height)) {
    inner.width = nearest(aspect * static_cast<double>(size.height));
  }
  const auto before = [](std::int64_t spare, double share) {
    checked_float(share, "centering");
    return nearest(static_cast<double>(spare) * std::clamp(share, 0.0, 1.0));
  };
  const std::int32_t left = before(size.width - inner.width, centering[0]);
  const std::int32_t top = before(size.height - inner.height, centering[1]);
  if (inner.width == 0 || inner.height == 0) {
    // Nothing is left of it, so the window lies beside it.
    return window(image, static_cast<std::int32_t>(image.width()), 0, size, colour);
  }
  return window(resize(image, inner, filter), -left, -top, size, colour);
}

}  // namespace fgpu::image
