#pragma once

#include <sys/types.h>

#include <optional>

#include "protocol/broker_folder.hpp"
#include "tools/admin/doctor/finding.hpp"

namespace fgpu::doctor {

/// What needs no broker: the driver, the device files and /dev/shm.
void check_host(Findings& findings);

/// Connects and runs jobs, on a broker of its own if none runs in the folder. Otherwise this process first
/// becomes `user`, for good.
void check_broker(Findings& findings, const BrokerFolder& folder, const std::optional<std::string>& user);

/// Whether the process and its parent use NVIDIA's driver. Throws if there is no such process.
void check_process(Findings& findings, pid_t pid);

}  // namespace fgpu::doctor
