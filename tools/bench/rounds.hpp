#pragma once

#include <vector>

#include "tools/bench/crew.hpp"
#include "tools/bench/options.hpp"

namespace fgpu::bench {

/// With slow jobs each member is timed to its own end, so that waiting for the last is not held against it.
enum class Jobs { quick, slow };

/// Warms prepared members up, then times their rounds. `watched` are the processes whose processor time is
/// charged to the contender, beside its workers'.
Json measure_rate(Crew& crew, int members, const Options& options, const std::vector<pid_t>& watched,
                  Jobs jobs = Jobs::quick);

}  // namespace fgpu::bench
