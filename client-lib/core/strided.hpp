#pragma once

#include "client-lib/core/job_builder.hpp"

// Copies and fills of boxes. Each checks first, so that a refusal leaves the job as it was.
namespace fgpu::client {

struct StridedArray {
  Array array;
  wire::Pitch pitch;
};

void add_strided_copy(JobDescription& job, const StridedArray& to, const StridedArray& from,
                      const wire::Box& box);

void add_strided_fill(JobDescription& job, const StridedArray& to, const void* value, const wire::Box& box);

}  // namespace fgpu::client
