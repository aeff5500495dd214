#pragma once

#include "tools/bench/crew.hpp"

namespace fgpu::bench {

/// The project's speed targets, each with its measured value and a verdict: "met", "missed", "not measured",
/// or "not judged" if the run had another number of workers, or another device, than the target.
Json judge_targets(const Json& report);

/// The measured ratios that have no target.
Json compare_rates(const Json& report);

}  // namespace fgpu::bench
