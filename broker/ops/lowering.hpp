#pragma once

#include <array>

#include "broker/engine/device.hpp"
#include "protocol/range.hpp"
#include "wire/job_generated.h"

// Each operation, as a launch of a built-in kernel. Ranges are of device addresses that the client owns;
// everything else is as the client sent it, and is checked here.
namespace fgpu::ops {

struct BuiltinLaunch {
  Builtin kernel;
  wire::LaunchShape shape;
  Bytes parameters;
};

BuiltinLaunch lower_convert(Range to, wire::Dtype to_dtype, Range from, wire::Dtype from_dtype);

BuiltinLaunch lower_fill(Range to, std::uint64_t pattern, std::uint32_t pattern_bytes);

BuiltinLaunch lower_strided_copy(const wire::Box& box, Range to, const wire::Pitch& to_pitch, Range from,
                                 const wire::Pitch& from_pitch);

BuiltinLaunch lower_strided_fill(const wire::Box& box, Range to, const wire::Pitch& pitch,
                                 std::uint64_t pattern, std::uint32_t pattern_bytes);

BuiltinLaunch lower_timestamp(Range to);

/// The scratch memory that a reduction needs for its partial results.
inline constexpr std::uint64_t kReduceScratchBytes = 2048 * sizeof(std::uint64_t);

std::array<BuiltinLaunch, 2> lower_reduce(Range to, Range from, wire::Dtype dtype, wire::Reduction reduction,
                                          Address scratch);

/// The one operation that is a library's call, and no launch.
GemmStep lower_gemm(const wire::GemmShape& shape, Range a, Range b, Range c);

}  // namespace fgpu::ops
