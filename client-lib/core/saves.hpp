#pragma once

#include "client-lib/core/job.hpp"

namespace fgpu::client {

/// Puts what a job that succeeded has saved in its handles' recipes.
void keep_saves(Job& job);

}  // namespace fgpu::client
