#pragma once

#include "protocol/broker_folder.hpp"

// Each returns the exit status, or throws.
namespace fgpu {

inline constexpr int kUsageExit = 2;
inline constexpr int kNoBrokerExit = 3;
inline constexpr int kNotReadyExit = 4;

int show_status(const BrokerFolder& folder, bool as_json);

/// Returns once the broker has exited.
int stop_broker(const BrokerFolder& folder);

}  // namespace fgpu
