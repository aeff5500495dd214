#include "client-lib/dropin/queue.hpp"

// Streams and events.
namespace fgpu::dropin {
namespace {

constexpr unsigned kEventDisableTiming = 2;
constexpr unsigned kEventInterprocess = 4;

/// The latest that the stream or the event waits for, if any.
template <typename T>
std::shared_ptr<Ticket> ticket_of(const Registry<T>& registry, Handle handle) {
  const Lock lock(process().mutex);
  return registry.at(handle)->last;
}

bool wait_for_stream(Handle stream, std::int64_t wait_ms) {
  if (!find_stream(stream)) {
    current_context();
    return wait_for_all(wait_ms);
  }
  const std::shared_ptr<Ticket> last = ticket_of(process().streams, stream);
  return !last || wait_through(*last, wait_ms);
}

bool wait_for_event(Handle event, std::int64_t wait_ms) {
  const std::shared_ptr<Ticket> last = ticket_of(process().events, event);
  return !last || wait_through(*last, wait_ms);
}

/// Empty if the event has yet to be reached.
std::optional<std::uint64_t> time_of(Handle event) {
  const std::shared_ptr<Ticket> last = ticket_of(process().events, event);
  if (!last || (find(process().events, event)->flags & kEventDisableTiming) != 0) {
    throw Refusal(Result::invalid_handle, "an event has not been recorded, or was made without timing");
  }
  if (!wait_through(*last, 0)) {
    return std::nullopt;
  }
  if (last->timestamp_ns == 0) {
    throw Refusal(Result::invalid_handle, "an event was lost with the engine; record it again");
  }
  return last->timestamp_ns;
}

template <typename T>
Result create(Registry<T>& registry, Handle* handle, unsigned flags) {
  return call([&] {
    const Handle context = current_context();
    const Lock lock(process().mutex);
    Handle& made = result_at(handle);
    made = registry.add({context, flags});
  });
}

template <typename T>
Result destroy(Registry<T>& registry, Handle handle) {
  return call([&] {
    const Lock lock(process().mutex);
    registry.remove(handle);
  });
}

}  // namespace
}  // namespace fgpu::dropin

using namespace fgpu::dropin;

FGPU_DRIVER cuCtxSynchronize() {
  return call_in_context([] { wait_for_all(FGPU_FOREVER); });
}

FGPU_DRIVER cuStreamCreate(Handle* stream, unsigned flags) {
  return create(process().streams, stream, flags);
}

FGPU_DRIVER cuStreamCreateWithPriority(Handle* stream, unsigned flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}

FGPU_DRIVER cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return call_in_context([&] {
    for (int* priority : {least, greatest}) {
      if (priority != nullptr) {
        *priority = 0;
      }
    }
  });
}

FGPU_DRIVER cuStreamGetFlags(Handle stream, unsigned* flags) {
  return call([&] {
    const std::shared_ptr<Stream> found = find_stream(stream);
    result_at(flags) = found ? found->flags : 0;
  });
}

FGPU_DRIVER cuStreamDestroy_v2(Handle stream) { return destroy(process().streams, stream); }

FGPU_DRIVER cuStreamSynchronize(Handle stream) {
  return call([&] { wait_for_stream(stream, FGPU_FOREVER); });
}

FGPU_DRIVER cuStreamQuery(Handle stream) {
  return call([&] { return wait_for_stream(stream, 0); });
}

/// The stream's later work follows the event anyway, so this only makes a wait for the stream include it.
FGPU_DRIVER cuStreamWaitEvent(Handle stream, Handle event, unsigned /*flags*/) {
  return call([&] {
    const std::shared_ptr<Stream> found = find_stream(stream);
    const Lock lock(process().mutex);
    const std::shared_ptr<Ticket>& recorded = process().events.at(event)->last;
    if (found && recorded && (!found->last || found->last->number < recorded->number)) {
      found->last = recorded;
    }
  });
}

FGPU_DRIVER cuEventCreate(Handle* event, unsigned flags) {
  if ((flags & kEventInterprocess) != 0) {
    return call([] { refuse_unsupported("cuEventCreate for another process"); });
  }
  return create(process().events, event, flags);
}

FGPU_DRIVER cuEventDestroy_v2(Handle event) { return destroy(process().events, event); }

FGPU_DRIVER cuEventRecord(Handle event, Handle stream) {
  return call([&] {
    const std::shared_ptr<Event> found = find(process().events, event);
    const auto ticket = std::make_shared<Ticket>();
    ticket->job = new_job();
    const fgpu_array time{.host = &ticket->timestamp_ns, .count = 1, .dtype = FGPU_UINT64};
    check(fgpu_job_timestamp(ticket->job.get(), &time));
    queue_ticket(ticket, stream);
    const Lock lock(process().mutex);
    found->last = ticket;
  });
}

FGPU_DRIVER cuEventSynchronize(Handle event) {
  return call([&] { wait_for_event(event, FGPU_FOREVER); });
}

FGPU_DRIVER cuEventQuery(Handle event) {
  return call([&] { return wait_for_event(event, 0); });
}

FGPU_DRIVER cuEventElapsedTime(float* elapsed_ms, Handle start, Handle end) {
  return call([&] {
    const std::optional<std::uint64_t> start_ns = time_of(start);
    const std::optional<std::uint64_t> end_ns = time_of(end);
    if (!start_ns || !end_ns) {
      return false;
    }
    result_at(elapsed_ms) =
        static_cast<float>(static_cast<double>(static_cast<std::int64_t>(*end_ns - *start_ns)) / 1e6);
    return true;
  });
}

FGPU_DRIVER cuEventElapsedTime_v2(float* elapsed_ms, Handle start, Handle end) {
  return cuEventElapsedTime(elapsed_ms, start, end);
}
