#pragma once

#include <string>

#include "tools/bench/crew.hpp"

namespace fgpu::bench {

/// A member's body: runs one of the scripts in python/, through `forkgpu run` if `stand_in`. If there is no
/// such interpreter, it answers "load" with {"absent": TEXT}.
void become_python(const std::string& python, const char* script, bool stand_in = false);

/// Passes an answer on, unless it is {"absent": TEXT}, for which it throws Absent.
Json present(Json answer);

}  // namespace fgpu::bench
