#pragma once

#include <optional>
#include <span>
#include <string>

namespace fgpu {

/// `forkgpu run`, given the words after "run". Becomes the command, or returns the exit status.
int run_with_stand_in(std::span<char*> words, const std::optional<std::string>& dir);

}  // namespace fgpu
