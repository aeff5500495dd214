#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>

#include "protocol/error.hpp"
#include "tools/admin/doctor/checks.hpp"

namespace fgpu::doctor {
namespace {

namespace fs = std::filesystem;

/// Less cannot hold a few workers' photos.
constexpr std::uintmax_t kEnoughSharedBytes = 256 << 20;

std::vector<std::string> device_files() {
  const std::regex wanted("nvidia(ctl|-uvm|[0-9]+)");
  std::vector<std::string> files;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator("/dev", unreadable)) {
    if (std::regex_match(entry.path().filename().string(), wanted)) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

Finding check_driver(bool has_device_files) {
  std::string line;
  std::getline(std::ifstream("/proc/driver/nvidia/version"), line);
  if (std::smatch version; std::regex_search(line, version, std::regex(R"(\d+\.\d+(\.\d+)?)"))) {
    return {"driver", State::ok, "NVIDIA's kernel module " + version.str()};
  }
  if (has_device_files) {
    return {"driver", State::ok, "NVIDIA's device files are here; /proc does not give the driver's version"};
  }
  return {"driver", State::warning, "no NVIDIA driver is loaded, so only the CPU device can run",
          "If this machine has an NVIDIA GPU, install its driver. Start a container with --gpus all."};
}

Finding check_device_rights(std::vector<std::string> files) {
  if (files.empty()) {
    return {"device-rights", State::skipped, "there is no /dev/nvidia*"};
  }
  std::erase_if(files, [](const std::string& file) { return ::access(file.c_str(), R_OK | W_OK) == 0; });
  if (files.empty()) {
    return {"device-rights", State::ok, "this user can open the GPU's device files"};
  }
  return {"device-rights", State::warning, fmt::format("this user cannot open {}", fmt::join(files, ", ")),
          "Add the broker's user to the group that owns them. Workers need no such right."};
}

Finding check_shared_memory() {
  const std::string fix =
      "Enlarge it (in Docker, --shm-size). Until then, leave the setting segments at auto.";
  std::error_code error;
  const fs::space_info space = fs::space("/dev/shm", error);
  if (error) {
    return {"shared-memory", State::warning, "/dev/shm: " + error.message(), fix};
  }
  const std::string detail =
      fmt::format("/dev/shm has {} MiB free of {}", space.available >> 20, space.capacity >> 20);
  return space.available >= kEnoughSharedBytes ? Finding{"shared-memory", State::ok, detail}
                                               : Finding{"shared-memory", State::warning, detail, fix};
}

}  // namespace

void check_host(Findings& findings) {
  const std::vector<std::string> files = device_files();
  findings.push_back(check_driver(!files.empty()));
  findings.push_back(check_device_rights(files));
  findings.push_back(check_shared_memory());
}

}  // namespace fgpu::doctor
