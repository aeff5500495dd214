#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "protocol/error.hpp"

namespace fgpu {

/// Owns a new folder in the temporary directory, and removes it with all that is in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& prefix)
      : path_(std::filesystem::temp_directory_path() / (prefix + "-XXXXXX")) {
    if (::mkdtemp(path_.data()) == nullptr) {
      fail_errno("make a temporary folder");
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace fgpu
