#pragma once

#include <string>

#include "tools/bench/crew.hpp"

namespace fgpu::bench {

/// The hardware, the results and the targets of the cases that ran, as tables.
std::string format_tables(const Json& report);

}  // namespace fgpu::bench
