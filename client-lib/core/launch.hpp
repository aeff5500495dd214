#pragma once

#include "client-lib/core/arguments.hpp"
#include "client-lib/core/client.hpp"

namespace fgpu::client {

/// Checks a launch, and adds it to the job with the uploads, conversions and downloads that its arguments
/// need. The function's module must have a catalog.
void add_launch(JobDescription& job, Function& function, const wire::LaunchShape& shape,
                std::span<const Argument> arguments, const wire::DeviceInfoT& device);

/// The same, from packed arguments, whose addresses it translates. The client must have a link.
void add_packed_launch(const Client& client, JobDescription& job, Function& function,
                       const wire::LaunchShape& shape, ByteView arguments);

}  // namespace fgpu::client
