#include "protocol/message_checks.hpp"

#include <cstdint>

#include "wire/control_generated.h"
#include "wire/job_generated.h"

namespace fgpu {
namespace {

template <typename T>
std::size_t length_of(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? 0 : vector->size();
}

template <typename T>
bool is_aligned(const flatbuffers::Vector<T>* vector) {
  return length_of(vector) == 0 ||
         reinterpret_cast<std::uintptr_t>(vector->Data()) % alignof(std::uint64_t) == 0;
}

}  // namespace

bool is_sound(const wire::Job& job, std::size_t size_bytes) {
  std::size_t launch_bytes = 0;
  for (std::size_t at = 0; at < length_of(job.commands()); ++at) {
    if (const wire::Launch* launch = job.commands()->Get(at)->action_as_Launch()) {
      if (!is_aligned(launch->pointers())) {
        return false;
      }
      launch_bytes += length_of(launch->parameters()) + length_of(launch->pointers()) * sizeof(wire::Pointer);
    }
  }
  return launch_bytes <= size_bytes && is_aligned(job.scratch_bytes()) && is_aligned(job.seen_failures());
}

bool is_sound(const wire::Notice& notice, std::size_t /*size_bytes*/) {
  const wire::Goodbye* goodbye = notice.body_as_Goodbye();
  return goodbye == nullptr || is_aligned(goodbye->suspects());
}

bool is_sound(const wire::Request& request, std::size_t /*size_bytes*/) {
  const wire::ClaimPublished* claim = request.body_as_ClaimPublished();
  return claim == nullptr || is_aligned(claim->shape());
}

bool is_sound(const wire::Reply& reply, std::size_t /*size_bytes*/) {
  if (const wire::PublishedInfo* published = reply.body_as_PublishedInfo()) {
    return is_aligned(published->shape());
  }
  const wire::ModuleReady* ready = reply.body_as_ModuleReady();
  return ready == nullptr || ready->loaded() == nullptr ||
         (is_aligned(ready->loaded()->initial_fingerprints()) &&
          is_aligned(ready->loaded()->variable_addresses()));
}

}  // namespace fgpu
