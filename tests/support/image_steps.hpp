#pragma once

#include <limits>
#include <vector>

#include "protocol/message.hpp"
#include "protocol/ops/image.hpp"
#include "wire/job_generated.h"

namespace fgpu::test {

template <typename Operation>
wire::ImageStepT image_step(const wire::ImageShape& input, Operation operation) {
  wire::ImageStepT step;
  step.input = std::make_unique<wire::ImageShape>(input);
  step.operation.Set(std::move(operation));
  return step;
}

inline wire::ProcessImageT processing(const wire::ImageStepT& step, const wire::Place& to,
                                      const wire::Place& from, const wire::Place& second) {
  wire::ProcessImageT action;
  action.to = std::make_unique<wire::Place>(to);
  action.from = std::make_unique<wire::Place>(from);
  action.second = std::make_unique<wire::Place>(second);
  action.step = std::make_unique<wire::ImageStepT>(clone(step));
  return action;
}

inline ImageOperands operands_of(const wire::ImageStepT& step) {
  return image_operands(verify<wire::ImageStep>(encode(step)));
}

/// Every operation, with the most extreme fields that are accepted. `rgba` has four channels.
inline std::vector<wire::ImageStepT> extreme_image_steps(const wire::ImageShape& any,
                                                         const wire::ImageShape& rgba) {
  constexpr std::int32_t kFar = 1 << 30;
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  std::vector<wire::ImageStepT> steps;
  const auto add = [&](const wire::ImageShape& input, auto... operations) {
    (steps.push_back(image_step(input, std::move(operations))), ...);
  };
  const auto composite = [](std::int32_t left, std::int32_t top) {
    wire::CompositeT placed;
    placed.overlay = std::make_unique<wire::ImageShape>(3, 2, 3);
    placed.left = left;
    placed.top = top;
    return placed;
  };
  for (const wire::Axis axis : {wire::Axis::x, wire::Axis::y}) {
    add(any, wire::ResampleT{{}, axis, 1, 12}, wire::ResampleT{{}, axis, 35, 4},
        wire::BoxBlurT{{}, axis, 19, ~0U, 3}, wire::BoxBlurT{{}, axis, 59, 1, 1},
        wire::BoxBlurT{{}, axis, kMaxImageSide, 7, 1});
  }
  add(any, wire::RearrangeT{{}, true, true, true, -2, 1, 9, 7, 1},
      wire::RearrangeT{{}, true, false, false, kFar, -kFar, 9, 7, 1}, wire::ChangeModeT{{}, 3},
      wire::LookUpT(), wire::ContrastT{{}, kNaN}, wire::SaturateT{{}, 1e38F},
      wire::SharpenT{{}, -1'000'000, INT32_MIN}, wire::ConvolveT{{}, 9, 3, kNaN}, composite(-1, -1),
      composite(-kFar, kFar), wire::HistogramT());
  add(rgba, wire::ApplyAlphaT{{}, wire::AlphaUse::unpremultiply},
      wire::ApplyAlphaT{{}, wire::AlphaUse::flatten_on_white}, wire::ShiftLabT{{}, kNaN, 1e38F, 0},
      wire::MixColoursT());
  return steps;
}

}  // namespace fgpu::test
