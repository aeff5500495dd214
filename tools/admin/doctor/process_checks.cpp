#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "protocol/error.hpp"
#include "protocol/stand_in.hpp"
#include "tools/admin/doctor/checks.hpp"

namespace fgpu::doctor {
namespace {

namespace fs = std::filesystem;

struct Process {
  pid_t parent = 0;
  /// "1234 (celery)"
  std::string label;
  /// Empty if this user may not look inside it.
  fs::path program;
  std::string library;
  bool has_stand_in = false;
  /// It has initialised CUDA, or inherited that.
  bool has_device_open = false;
};

void read_libraries(const fs::path& folder, Process& process) {
  std::ifstream maps(folder / "maps");
  for (std::string line; std::getline(maps, line);) {
    const fs::path file = line.substr(std::min(line.find('/'), line.size()));
    if (file.filename().string().starts_with("libcuda.so")) {
      const fs::path marker = folder / "root" / file.parent_path().relative_path() / kStandInMarker;
      if (::access(marker.c_str(), F_OK) == 0) {
        process.has_stand_in = true;
      } else {
        process.library = file;
      }
    }
  }
}

Process inspect(pid_t pid) {
  const fs::path folder = fmt::format("/proc/{}", pid);
  std::ifstream status(folder / "status");
  if (!status) {
    fail(Status::not_found, "there is no process {}, or this user cannot see it", pid);
  }
  Process process;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("Name:\t")) {
      process.label = fmt::format("{} ({})", pid, line.substr(line.find('\t') + 1));
    } else if (line.starts_with("PPid:\t")) {
      process.parent = std::stoi(line.substr(line.find('\t')));
    }
  }
  std::error_code hidden;
  process.program = fs::read_symlink(folder / "exe", hidden);
  read_libraries(folder, process);
  for (fs::directory_iterator at(folder / "fd", hidden); at != fs::directory_iterator();
       at.increment(hidden)) {
    process.has_device_open |= fs::read_symlink(*at, hidden).string().starts_with("/dev/nvidia");
  }
  return process;
}

Finding describe(const std::string& name, const Process& process) {
  if (process.program.empty()) {
    return {name, State::warning, process.label + " cannot be looked into",
            "Run this as its user or as root."};
  }
  const std::string fix = "Start a PyCUDA program with forkgpu run -- COMMAND, or use forkgpu's API.";
  if (process.has_device_open) {
    return {name, State::warning,
            process.label + " has NVIDIA's driver open, so CUDA fails in any child that it forks", fix};
  }
  if (!process.library.empty()) {
    return {name, State::warning,
            fmt::format("{} has loaded {}, and has not initialised it", process.label, process.library), fix};
  }
  return {name, State::ok,
          process.label + (process.has_stand_in ? " uses forkgpu's stand-in driver" : " has no CUDA driver")};
}

}  // namespace

void check_process(Findings& findings, pid_t pid) {
  const Process process = inspect(pid);
  findings.push_back(describe("process", process));
  if (process.parent == 0) {
    findings.push_back({"parent", State::skipped, "its parent is not in this PID namespace"});
    return;
  }
  const Process parent = inspect(process.parent);
  Finding finding = describe("parent", parent);
  if (parent.has_device_open && process.has_device_open && parent.program == process.program) {
    finding.state = State::failed;
    finding.detail =
        parent.label +
        " has NVIDIA's driver open. If it opened it before the fork, that is why CUDA calls in its "
        "child fail with \"not initialized\"";
  }
  findings.push_back(finding);
}

}  // namespace fgpu::doctor
