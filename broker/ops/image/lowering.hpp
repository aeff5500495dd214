#pragma once

#include <vector>

#include "broker/ops/lowering.hpp"
#include "wire/image_generated.h"

namespace fgpu::ops {

/// `second` is empty if the command has none.
std::vector<BuiltinLaunch> lower_image(const wire::ImageStep& step, Range to, Range from, Range second);

}  // namespace fgpu::ops
