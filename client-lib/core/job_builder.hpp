#pragma once

#include "client-lib/core/job.hpp"
#include "forkgpu/forkgpu.h"
#include "protocol/dtype.hpp"

namespace fgpu::client {

/// An fgpu_array whose sizes have been checked.
struct Array {
  /// Throws, naming `what`, if it is null or does not fit its buffer.
  Array(const fgpu_array& array, std::shared_ptr<DeviceBuffer> device_buffer, std::string_view what);

  /// Within its buffer, or the host's memory.
  [[nodiscard]] std::uint64_t start() const {
    return buffer ? offset_bytes : reinterpret_cast<std::uintptr_t>(host);
  }

  [[nodiscard]] bool overlaps(const Array& other) const {
    return buffer == other.buffer && Range{start(), size_bytes}.overlaps({other.start(), other.size_bytes});
  }

  void check_writable(std::string_view what) const {
    if (buffer) {
      buffer->check_writable(what);
    }
  }

  std::uint8_t* host;
  std::shared_ptr<DeviceBuffer> buffer;
  std::uint64_t offset_bytes;
  std::uint64_t count;
  Dtype dtype;
  std::uint64_t size_bytes;
};

/// Adds commands to a job. Its callers check first, so that a refusal leaves the job as it was.
class JobBuilder {
 public:
  enum class Access : std::uint8_t { reads, overwrites, both };

  explicit JobBuilder(JobDescription& job) : job_(job) {}

  /// Checks, and converts if the types differ.
  void copy(const Array& to, const Array& from);
  void fill(const Array& to, const void* value);
  void save(const std::shared_ptr<DeviceBuffer>& buffer);
  /// Call after the command that writes it from the host, so that a variable's value outlives the link.
  void keep_if_variable(const Array& written);
  /// The module must have a catalog.
  void set_variable(const std::shared_ptr<Module>& module, const std::string& name, ByteView value);
  void get_variable(const std::shared_ptr<Module>& module, const std::string& name,
                    std::span<std::uint8_t> value);

  wire::Place use(const Array& array, Access access);
  wire::Place use_host(const std::uint8_t* data, std::size_t size_bytes, Access access);
  /// For a kernel. It must lie in a shared array.
  wire::Place use_shared(const std::uint8_t* data, std::size_t size_bytes, Access access);
  wire::Place use_buffer(const std::shared_ptr<DeviceBuffer>& buffer, Range range, Access access);
  wire::Place use_variable(const std::shared_ptr<Module>& module, std::uint32_t variable,
                           std::size_t size_bytes);
  std::uint32_t use_module(const std::shared_ptr<Module>& module);
  wire::Place new_scratch(std::uint64_t size_bytes);

  void add(Command command) { job_.commands.push_back(std::move(command)); }

 private:
  wire::Place find_variable(const std::shared_ptr<Module>& module, const std::string& name,
                            std::size_t size_bytes);

  JobDescription& job_;
  /// What the job had before this builder.
  std::size_t command_count_ = job_.commands.size();
  std::size_t host_count_ = job_.hosts.size();
  std::size_t buffer_count_ = job_.buffers.size();
};

}  // namespace fgpu::client
