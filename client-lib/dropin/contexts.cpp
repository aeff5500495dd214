#include "client-lib/dropin/kept_memory.hpp"
#include "client-lib/dropin/process.hpp"

namespace fgpu::dropin {
namespace {

/// A thread's stack of contexts. Not a vector, which would be gone before the thread's other destructors ran.
struct Frame {
  Handle context;
  Frame* below;
};

thread_local Frame* top = nullptr;

/// CUlimit.
enum Limit : int { kStack, kPrintf, kHeap };

void push(Handle context) {
  require_initialised();
  find(process().contexts, context);
  top = new Frame{context, top};
}

Handle pop() {
  require_initialised();
  if (top == nullptr) {
    throw Refusal(Result::invalid_context, "this thread has no context to pop");
  }
  return std::unique_ptr<Frame>(std::exchange(top, top->below))->context;
}

void create(Handle* context, unsigned flags, int ordinal) {
  require_device(ordinal);
  Lock lock(process().mutex);
  Handle& made = result_at(context);
  made = process().contexts.add({flags, 1});
  lock.unlock();
  push(made);
}

/// Call with the lock.
void destroy_contents(Handle context) {
  Process& all = process();
  const auto destroy = [&](auto& registry) {
    std::erase_if(registry.objects, [&](const auto& entry) { return entry.second->context == context; });
  };
  destroy(all.events);
  destroy(all.streams);
  destroy(all.functions);
  destroy(all.modules);
  std::erase_if(all.host_allocations, [&](const auto& entry) { return entry.second.context == context; });
  for (auto entry = all.allocations.begin(); entry != all.allocations.end();) {
    entry = entry->second.context == context ? remove_allocation(entry) : std::next(entry);
  }
}

/// Gives up one use of a context, or all of them.
void release(Handle handle, bool all_uses) {
  require_initialised();
  const Lock lock(process().mutex);
  Context& context = *process().contexts.at(handle);
  if (context.uses == 0 && !all_uses) {
    throw Refusal(Result::invalid_context, "the primary context has not been retained");
  }
  if (!all_uses && --context.uses != 0) {
    return;
  }
  destroy_contents(handle);
  if (handle != process().primary_context) {
    process().contexts.remove(handle);
    if (top != nullptr && top->context == handle) {
      pop();
    }
  }
}

/// Calls `action(context)` with the lock.
template <typename Action>
Result with_current(Action action) {
  return call([&] {
    const Handle handle = current_context();
    const Lock lock(process().mutex);
    action(*process().contexts.at(handle));
  });
}

template <typename Action>
Result with_primary(int ordinal, Action action) {
  return call([&] {
    require_device(ordinal);
    const Lock lock(process().mutex);
    action(*process().contexts.at(process().primary_context));
  });
}

/// What the engine's context has, which all workers share.
std::size_t brokers_limit_bytes(int limit) {
  const fgpu_device_info& device = process().device;
  if (limit < kStack || limit > kHeap) {
    throw Refusal(Result::unsupported_limit, "only the stack, printf and heap sizes are known");
  }
  return limit == kStack    ? device.kernel_stack_bytes
         : limit == kPrintf ? device.kernel_printf_bytes
                            : device.kernel_heap_bytes;
}

}  // namespace

Handle current_context() {
  require_initialised();
  if (top == nullptr) {
    throw Refusal(Result::invalid_context,
                  "this thread has no current context, nor has a child that such a thread forked; push one");
  }
  find(process().contexts, top->context);
  return top->context;
}

}  // namespace fgpu::dropin

using namespace fgpu::dropin;

FGPU_DRIVER cuCtxCreate_v2(Handle* context, unsigned flags, int ordinal) {
  return call([&] { create(context, flags, ordinal); });
}

FGPU_DRIVER cuCtxCreate_v3(Handle* context, void* /*affinity*/, int affinities, unsigned flags, int ordinal) {
  return call([&] {
    if (affinities != 0) {
      refuse_unsupported("cuCtxCreate with an execution affinity");
    }
    create(context, flags, ordinal);
  });
}

FGPU_DRIVER cuCtxCreate_v4(Handle* context, const void* parameters, unsigned flags, int ordinal) {
  struct Parameters {
    void* affinity;
    int affinities;
  };
  const auto* given = static_cast<const Parameters*>(parameters);
  return cuCtxCreate_v3(context, nullptr, given != nullptr ? given->affinities : 0, flags, ordinal);
}

FGPU_DRIVER cuCtxDestroy_v2(Handle context) {
  return call([&] {
    if (context == process().primary_context) {
      throw Refusal(Result::invalid_context, "the primary context is released, not destroyed");
    }
    release(context, true);
  });
}

FGPU_DRIVER cuCtxAttach(Handle* context, unsigned /*flags*/) {
  return with_current([&](Context& current) {
    result_at(context) = top->context;
    ++current.uses;
  });
}

FGPU_DRIVER cuCtxDetach(Handle context) {
  return call([&] { release(context, false); });
}

FGPU_DRIVER cuCtxPushCurrent_v2(Handle context) {
  return call([&] { push(context); });
}

FGPU_DRIVER cuCtxPopCurrent_v2(Handle* context) {
  return call([&] {
    const Handle popped = pop();
    if (context != nullptr) {
      *context = popped;
    }
  });
}

FGPU_DRIVER cuCtxSetCurrent(Handle context) {
  return call([&] {
    require_initialised();
    if (context != 0) {
      find(process().contexts, context);
    }
    if (top != nullptr) {
      pop();
    }
    if (context != 0) {
      push(context);
    }
  });
}

FGPU_DRIVER cuCtxGetCurrent(Handle* context) {
  return call([&] {
    require_initialised();
    result_at(context) = top != nullptr ? top->context : 0;
  });
}

FGPU_DRIVER cuCtxGetDevice(int* ordinal) {
  return call_in_context([&] { result_at(ordinal) = 0; });
}

FGPU_DRIVER cuCtxGetApiVersion(Handle context, unsigned* version) {
  constexpr unsigned kContextVersion = 3020;
  return call([&] {
    find(process().contexts, context != 0 ? context : current_context());
    result_at(version) = kContextVersion;
  });
}

FGPU_DRIVER cuCtxGetFlags(unsigned* flags) {
  return with_current([&](Context& current) { result_at(flags) = current.flags; });
}

FGPU_DRIVER cuCtxGetCacheConfig(int* config) {
  return with_current([&](Context& current) { result_at(config) = current.cache_config; });
}

FGPU_DRIVER cuCtxSetCacheConfig(int config) {
  return with_current([&](Context& current) { current.cache_config = config; });
}

FGPU_DRIVER cuCtxGetSharedMemConfig(int* config) {
  return with_current([&](Context& current) { result_at(config) = current.shared_memory_config; });
}

FGPU_DRIVER cuCtxSetSharedMemConfig(int config) {
  return with_current([&](Context& current) { current.shared_memory_config = config; });
}

FGPU_DRIVER cuCtxGetLimit(std::size_t* size_bytes, int limit) {
  return with_current([&](Context& current) {
    result_at(size_bytes) =
        current.limits_bytes.contains(limit) ? current.limits_bytes.at(limit) : brokers_limit_bytes(limit);
  });
}

/// Any stack is accepted, because the driver grows it for each kernel that does not recurse.
FGPU_DRIVER cuCtxSetLimit(int limit, std::size_t size_bytes) {
  return with_current([&](Context& current) {
    const std::size_t most_bytes = brokers_limit_bytes(limit);
    if (limit != kStack && most_bytes != 0 && size_bytes > most_bytes) {
      throw Refusal(Result::not_permitted,
                    "all workers share that limit, which is " + std::to_string(most_bytes) +
                        " bytes; raise the broker's setting " +
                        (limit == kPrintf ? "kernel_printf_bytes" : "kernel_heap_bytes"));
    }
    current.limits_bytes[limit] = size_bytes;
  });
}

FGPU_DRIVER cuDevicePrimaryCtxRetain(Handle* context, int ordinal) {
  return with_primary(ordinal, [&](Context& primary) {
    result_at(context) = process().primary_context;
    ++primary.uses;
  });
}

FGPU_DRIVER cuDevicePrimaryCtxRelease_v2(int ordinal) {
  return call([&] {
    require_device(ordinal);
    release(process().primary_context, false);
  });
}

FGPU_DRIVER cuDevicePrimaryCtxReset_v2(int ordinal) {
  return with_primary(ordinal, [](Context&) { destroy_contents(process().primary_context); });
}

FGPU_DRIVER cuDevicePrimaryCtxSetFlags_v2(int ordinal, unsigned flags) {
  return with_primary(ordinal, [&](Context& primary) { primary.flags = flags; });
}

FGPU_DRIVER cuDevicePrimaryCtxGetState(int ordinal, unsigned* flags, int* is_active) {
  return with_primary(ordinal, [&](Context& primary) {
    result_at(flags) = primary.flags;
    result_at(is_active) = primary.uses != 0 ? 1 : 0;
  });
}

// The names that programs built before CUDA 11 call.
FGPU_DRIVER cuDevicePrimaryCtxRelease(int ordinal) { return cuDevicePrimaryCtxRelease_v2(ordinal); }
FGPU_DRIVER cuDevicePrimaryCtxReset(int ordinal) { return cuDevicePrimaryCtxReset_v2(ordinal); }
FGPU_DRIVER cuDevicePrimaryCtxSetFlags(int ordinal, unsigned flags) {
  return cuDevicePrimaryCtxSetFlags_v2(ordinal, flags);
}
