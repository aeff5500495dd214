#include "broker/daemon/descriptor_limit.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <climits>

#include "protocol/error.hpp"

namespace fgpu {
namespace {

std::atomic<int> descriptor_limit{INT_MAX};

}  // namespace

void raise_descriptor_limit() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  if (const rlimit raised{limit.rlim_max, limit.rlim_max}; ::setrlimit(RLIMIT_NOFILE, &raised) == 0) {
    limit = raised;
  }
  descriptor_limit = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
  if (clients_within_descriptor_limit() == 0) {
    fail(Status::unavailable, "a limit of {} open files is too low for a broker; raise it with ulimit -n",
         limit.rlim_cur);
  }
}

std::uint32_t clients_within_descriptor_limit() { return clients_within(descriptor_limit); }

Descriptor accept_connection(int listener) {
  // Not accept4(), which is the control gate's.
  return Descriptor(
      static_cast<int>(::syscall(SYS_accept4, listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)));
}

// The kernel hands out the lowest free number, so a high one means that all below it are taken.
bool is_reserved_descriptor(int descriptor) { return descriptor >= descriptor_limit - kReservedDescriptors; }

}  // namespace fgpu
