#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <numeric>
#include <sstream>

#include "broker/daemon/descriptor_limit.hpp"
#include "forkgpu/forkgpu.hpp"
#include "protocol/error.hpp"
#include "protocol/temporary_folder.hpp"
#include "tools/admin/broker_probe.hpp"
#include "tools/admin/commands.hpp"
#include "tools/admin/doctor/checks.hpp"

namespace fgpu::doctor {
namespace {

constexpr std::uint32_t kDefaultMaxClients = 1024;
constexpr std::size_t kLockedBytes = 64 << 20;

constexpr const char* kKernel = R"(
extern "C" __global__ void square(int* values, int* toolkit) {
  values[threadIdx.x] *= values[threadIdx.x];
#ifdef __CUDACC_VER_MAJOR__
  if (threadIdx.x == 0) *toolkit = __CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10;
#endif
})";

bool is_running(const BrokerFolder& folder) try { return BrokerProbe(folder).alive(); } catch (const Error&) {
  // Something keeps this user out, and connecting will say what.
  return true;
}

struct Account {
  std::string name;
  uid_t uid;
  gid_t gid;
};

Account find_account(const std::string& name) {
  const passwd* entry = ::getpwnam(name.c_str());  // NOLINT(concurrency-mt-unsafe)
  if (entry == nullptr) {
    fail(Status::invalid_argument, "there is no user \"{}\"", name);
  }
  return {name, entry->pw_uid, entry->pw_gid};
}

void become(const Account& account) {
  const auto& [name, uid, gid] = account;
  if (uid != ::geteuid() &&
      (::initgroups(name.c_str(), gid) != 0 || ::setgid(gid) != 0 || ::setuid(uid) != 0)) {
    fail(Status::permission_denied, "only root can check another user; run forkgpu doctor as \"{}\"", name);
  }
}

/// The soft limit on a line of /proc/PID/limits. Empty if the broker is out of sight.
std::string broker_limit(int pid, std::string_view name) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", pid)), line);
  std::string limit;
  if (line == "forkgpud") {
    for (std::ifstream limits(fmt::format("/proc/{}/limits", pid)); std::getline(limits, line);) {
      if (line.starts_with(name)) {
        std::istringstream(line.substr(name.size())) >> limit;
      }
    }
  }
  return limit;
}

Finding check_descriptors(int pid) {
  const std::string limit = broker_limit(pid, "Max open files");
  if (limit.empty()) {
    return {"descriptors", State::skipped, "the broker's process cannot be seen from here"};
  }
  const std::uint32_t clients = clients_within(std::stoi(limit));
  const std::string detail =
      fmt::format("the broker may open {} files, enough for {} clients", limit, clients);
  return clients >= kDefaultMaxClients
             ? Finding{"descriptors", State::ok, detail}
             : Finding{"descriptors", State::warning, detail,
                       "Raise the broker's limit: LimitNOFILE= in its unit, or ulimit -n."};
}

Finding check_locked_memory(int pid) {
  const std::string limit = broker_limit(pid, "Max locked memory");
  const std::string note = limit.empty() ? "" : fmt::format(" (the broker's RLIMIT_MEMLOCK: {})", limit);
  try {
    const forkgpu::SharedArray<std::uint8_t> shared(kLockedBytes);
    forkgpu::DeviceArray<std::uint8_t>(kLockedBytes).set(shared);
    forkgpu::synchronize();
  } catch (const forkgpu::Error& error) {
    return {"locked-memory", State::failed, error.what() + note,
            "Raise the limit that the error names, or LimitMEMLOCK= in the broker's unit."};
  }
  return {"locked-memory", State::ok,
          fmt::format("the device read {} MiB of shared memory{}", kLockedBytes >> 20, note)};
}

std::string cuda_version(std::uint32_t version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Finding check_toolkit(std::uint32_t toolkit, std::uint32_t driver) {
  if (driver == 0 || toolkit == 0) {
    return {"toolkit", State::skipped, driver == 0 ? "the CPU device needs none" : "no kernel ran"};
  }
  const std::string detail =
      fmt::format("NVRTC {}, and a driver for CUDA {}", cuda_version(toolkit), cuda_version(driver));
  return toolkit <= driver ? Finding{"toolkit", State::ok, detail}
                           : Finding{"toolkit", State::warning, detail,
                                     "Upgrade the driver, which cannot load a newer toolkit's PTX."};
}

Finding check_kernel(std::array<int, 1>& toolkit) {
  std::array<int, 64> values{};
  std::iota(values.begin(), values.end(), 0);
  try {
    forkgpu::Module::from_source(kKernel).function("square")({.grid = {1}, .block = {64}},
                                                             forkgpu::InOut(values), forkgpu::InOut(toolkit));
  } catch (const forkgpu::Error& error) {
    if (error.status() == FGPU_PERMISSION_DENIED) {
      return {"kernel", State::warning, error.what(),
              "For its own kernels or PyCUDA, add the user to the broker's setting allow_kernels."};
    }
    return {"kernel", State::failed, error.what(),
            "The broker needs NVRTC for a GPU (set CUDA_HOME), and a C++ compiler for the CPU device."};
  }
  for (int index = 0; const int value : values) {
    if (value != index * index) {
      return {"kernel", State::failed, fmt::format("the square of {} came out as {}", index, value),
              "Look for Xid errors in dmesg."};
    }
    ++index;
  }
  return {"kernel", State::ok, "a test kernel compiled and gave the right result"};
}

/// The first finding has that name and, if connecting fails, that fix.
void try_jobs(Findings& findings, const std::string& name, const std::string& fix) {
  fgpu_device_info device{};
  try {
    device = forkgpu::info();
  } catch (const forkgpu::Error& error) {
    findings.push_back({name, State::failed, error.what(), fix});
    return;
  }
  findings.push_back({name, State::ok,
                      fmt::format("user {} reached {} ({})", ::geteuid(), std::data(device.device),
                                  std::data(device.name))});
  findings.push_back(check_descriptors(device.broker_pid));
  findings.push_back(check_locked_memory(device.broker_pid));
  std::array<int, 1> toolkit{};
  findings.push_back(check_kernel(toolkit));
  findings.push_back(check_toolkit(toolkit[0], device.driver_version));
}

}  // namespace

void check_broker(Findings& findings, const BrokerFolder& folder, const std::optional<std::string>& user) {
  const auto account = user ? std::optional(find_account(*user)) : std::nullopt;
  if (is_running(folder)) {
    if (account) {
      become(*account);
    }
    forkgpu::configure("dir", folder.path);
    forkgpu::configure("autostart", "0");
    try_jobs(
        findings, "socket",
        "The user must be able to enter the folder, and be in the broker's allow_use or allow_kernels. If it "
        "is, see forkgpu status.");
    return;
  }
  const std::string absent = fmt::format("no broker runs in \"{}\"", folder.path);
  findings.push_back(folder.is_private && !user
                         ? Finding{"socket", State::skipped, absent + "; a client starts one there"}
                         : Finding{"socket", State::warning, absent, "Start forkgpud with that --dir."});
  const TemporaryFolder scratch("forkgpu-doctor");
  forkgpu::configure("dir", scratch.path());
  forkgpu::configure("autostart", "1");
  try_jobs(findings, "trial-broker", "Mend what the error names. FORKGPU_DEVICE=cpu tries without the GPU.");
  if (const BrokerFolder own{scratch.path()}; is_running(own)) {
    stop_broker(own);
  }
}

}  // namespace fgpu::doctor
