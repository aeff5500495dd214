#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "protocol/broker_folder.hpp"

namespace fgpu::doctor {

struct Options {
  std::optional<std::string> user;
  std::optional<pid_t> pid;
  bool as_json = false;
};

/// Runs the checks and prints what they found. Returns the exit status, or throws.
int run(const BrokerFolder& folder, const Options& options);

}  // namespace fgpu::doctor
