#include "client-lib/image/codecs/fork_delay.hpp"

#include <pthread.h>

namespace fgpu::codecs {
namespace {

/// The fork is the writer. It goes before later readers, or busy threads could put it off for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = kOpenGate;

[[gnu::constructor]] void watch_forks() {
  ::pthread_atfork([] { ::pthread_rwlock_wrlock(&gate); }, [] { ::pthread_rwlock_unlock(&gate); },
                   [] { gate = kOpenGate; });
}

}  // namespace

ForkDelay::ForkDelay() { ::pthread_rwlock_rdlock(&gate); }

ForkDelay::~ForkDelay() { ::pthread_rwlock_unlock(&gate); }

}  // namespace fgpu::codecs
