#include "client-lib/dropin/process.hpp"

#include <pthread.h>

#include <cstdlib>
#include <ranges>

#include "client-lib/dropin/kept_memory.hpp"
#include "client-lib/dropin/queue.hpp"

namespace fgpu::dropin {
namespace {

Process* instance = nullptr;

void before_fork() noexcept {
  finish_before_fork();
  process().mutex.lock();
}

void after_fork() noexcept { process().mutex.unlock(); }

void in_child() noexcept {
  disown_queue();
  inherit_allocations();
  after_fork();
}

// After libforkgpu's, so these handlers enclose its own.
[[gnu::constructor]] void on_load() {
  instance = new Process;
  ::pthread_atfork(before_fork, after_fork, in_child);
}

/// An unmodified program cannot call fgpu_configure(), so `forkgpu run --set` passes NAME=VALUE,... this way.
void apply_settings() {
  const char* given = std::getenv("FORKGPU_CONFIGURE");
  for (const auto part : std::views::split(std::string_view(given != nullptr ? given : ""), ',')) {
    const std::string pair(part.begin(), part.end());
    const std::size_t equals = pair.find('=');
    const std::string value = equals != std::string::npos ? pair.substr(equals + 1) : "";
    if (fgpu_configure(pair.substr(0, equals).c_str(), value.c_str()) != FGPU_OK) {
      throw Refusal(Result::invalid_value, std::string("FORKGPU_CONFIGURE: ") + fgpu_last_error());
    }
  }
}

void initialise() {
  if (process().is_initialised) {
    return;
  }
  apply_settings();
  fgpu_device_info device{};
  if (const fgpu_status status = fgpu_info(&device); status != FGPU_OK) {
    throw Refusal(status == FGPU_PERMISSION_DENIED ? Result::not_permitted : Result::no_device,
                  fgpu_last_error());
  }
  const Lock lock(process().mutex);
  if (!process().is_initialised) {
    process().device = device;
    process().engine_pid = device.engine_pid;
    process().is_initialised = true;
  }
}

}  // namespace

Process& process() { return *instance; }

void require_initialised() {
  if (!process().is_initialised) {
    throw Refusal(Result::not_initialized, "call cuInit first");
  }
}

void require_device(int ordinal) {
  require_initialised();
  if (ordinal != 0) {
    throw Refusal(Result::invalid_device, "the broker's device is the only one, and is number 0");
  }
}

}  // namespace fgpu::dropin

using namespace fgpu::dropin;

/// How an engine can tell that it has not loaded the real driver.
extern "C" [[gnu::visibility("default")]] int fgpu_is_stand_in() { return 1; }

/// For the Python package, whose own call on PyCUDA's arrays has told of a lost engine.
extern "C" [[gnu::visibility("default")]] void fgpu_stand_in_recover(const char* message) {
  call([&] { throw forkgpu::Lost(message); });
}

FGPU_DRIVER cuInit(unsigned flags) {
  return call([&] {
    if (flags != 0) {
      throw Refusal(Result::invalid_value, "cuInit takes no flags");
    }
    initialise();
  });
}

FGPU_DRIVER cuDriverGetVersion(int* version) {
  constexpr int kCpuDeviceVersion = 13000;
  return call([&] {
    initialise();
    const auto real = static_cast<int>(process().device.driver_version);
    result_at(version) = real != 0 ? real : kCpuDeviceVersion;
  });
}
