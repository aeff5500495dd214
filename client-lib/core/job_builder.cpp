#include "client-lib/core/job_builder.hpp"

#include <algorithm>
#include <cstring>

#include "client-lib/core/client.hpp"

namespace fgpu::client {
namespace {

using wire::Place;
using wire::Space;

template <typename List>
std::uint32_t last_index(const List& list) {
  return static_cast<std::uint32_t>(list.size() - 1);
}

}  // namespace

Array::Array(const fgpu_array& array, std::shared_ptr<DeviceBuffer> device_buffer, std::string_view what)
    : host(static_cast<std::uint8_t*>(array.host)),
      buffer(std::move(device_buffer)),
      offset_bytes(array.offset_bytes),
      count(array.count),
      dtype(static_cast<Dtype>(std::min<unsigned>(array.dtype, UINT8_MAX))),
      size_bytes(checked_size(count, traits(dtype).size_bytes)) {
  if (!buffer) {
    if (host == nullptr && size_bytes != 0) {
      fail(Status::invalid_argument, "{} has {} elements but no memory", what, count);
    }
    if (offset_bytes != 0) {
      fail(Status::invalid_argument, "{} is host memory, so add its offset to the pointer instead", what);
    }
    return;
  }
  if (!Range{offset_bytes, size_bytes}.fits(buffer->size_bytes)) {
    fail(Status::invalid_argument, "{} is {} bytes from offset {}, which does not fit its buffer of {} bytes",
         what, size_bytes, offset_bytes, buffer->size_bytes);
  }
  if (offset_bytes % traits(dtype).size_bytes != 0) {
    fail(Status::invalid_argument, "{} starts at byte {}, which is not a whole number of {} elements", what,
         offset_bytes, traits(dtype).name);
  }
}

void JobBuilder::copy(const Array& to, const Array& from) {
  to.check_writable("the destination");
  const bool converts = to.dtype != from.dtype && to.dtype != Dtype::bytes && from.dtype != Dtype::bytes;
  if (converts) {
    check_conversion(to.dtype, from.dtype);
  }
  if (converts ? to.count != from.count : to.size_bytes != from.size_bytes) {
    fail(Status::invalid_argument, "cannot copy {} {} elements to {} {} elements", from.count,
         traits(from.dtype).name, to.count, traits(to.dtype).name);
  }
  if (to.size_bytes == 0) {
    return;
  }
  Place source = use(from, Access::reads);
  if (to.overlaps(from) || (!from.buffer && (converts || !to.buffer))) {
    const Place uploaded = new_scratch(from.size_bytes);
    add(CopyCommand{uploaded, std::exchange(source, uploaded)});
  }
  const Place target = use(to, Access::overwrites);
  if (!converts) {
    add(CopyCommand{target, source});
  } else if (to.buffer) {
    add(ConvertCommand{target, source, to.dtype, from.dtype});
  } else {
    const Place converted = new_scratch(to.size_bytes);
    add(ConvertCommand{converted, source, to.dtype, from.dtype});
    add(CopyCommand{target, converted});
  }
  keep_if_variable(to);
}

void JobBuilder::fill(const Array& to, const void* value) {
  to.check_writable("the destination");
  if (to.size_bytes == 0) {
    return;
  }
  if (!to.buffer) {
    fail(Status::invalid_argument, "only a device array can be filled");
  }
  const std::uint32_t pattern_bytes = traits(to.dtype).size_bytes;
  std::uint64_t pattern = 0;
  std::memcpy(&pattern, value, pattern_bytes);
  add(FillCommand{use(to, Access::overwrites), pattern, static_cast<std::uint8_t>(pattern_bytes)});
  keep_if_variable(to);
}

void JobBuilder::save(const std::shared_ptr<DeviceBuffer>& buffer) {
  if (buffer->size_bytes != 0 && !buffer->published) {
    const Place whole = use_buffer(buffer, {0, buffer->size_bytes}, Access::reads);
    job_.saves.push_back({buffer});
    add(SaveCommand{whole, last_index(job_.saves)});
  }
}

void JobBuilder::keep_if_variable(const Array& written) {
  if (written.buffer && written.buffer->variable) {
    save(written.buffer);
  }
}

void JobBuilder::set_variable(const std::shared_ptr<Module>& module, const std::string& name,
                              ByteView value) {
  const Place variable = find_variable(module, name, value.size());
  const std::string& symbol = module->catalog->description.variables[variable.variable()]->symbol;
  // The bytes stay where they are when the list grows.
  const Bytes& kept =
      job_.variable_writes
          .emplace_back(VariableWrite{variable.id(), symbol, Bytes(value.begin(), value.end())})
          .value;
  add(CopyCommand{variable, use_host(kept.data(), kept.size(), Access::reads)});
}

void JobBuilder::get_variable(const std::shared_ptr<Module>& module, const std::string& name,
                              std::span<std::uint8_t> value) {
  const Place variable = find_variable(module, name, value.size());
  add(CopyCommand{use_host(value.data(), value.size(), Access::overwrites), variable});
}

Place JobBuilder::find_variable(const std::shared_ptr<Module>& module, const std::string& name,
                                std::size_t size_bytes) {
  const std::uint32_t index = module->catalog->find_variable(name);
  const std::uint64_t capacity_bytes = module->catalog->description.variables[index]->size_bytes;
  if (size_bytes > capacity_bytes) {
    fail(Status::invalid_argument, "variable \"{}\" is {} bytes but the value is {}", printable(name),
         capacity_bytes, size_bytes);
  }
  return use_variable(module, index, size_bytes);
}

Place JobBuilder::use(const Array& array, Access access) {
  return array.buffer ? use_buffer(array.buffer, {array.offset_bytes, array.size_bytes}, access)
                      : use_host(array.host, array.size_bytes, access);
}

Place JobBuilder::use_host(const std::uint8_t* data, std::size_t size_bytes, Access access) {
  job_.hosts.push_back({const_cast<std::uint8_t*>(data), size_bytes, access != Access::reads,
                        the_client().arena.find_array(data)});
  return {0, size_bytes, last_index(job_.hosts), 0, Space::segment};
}

Place JobBuilder::use_shared(const std::uint8_t* data, std::size_t size_bytes, Access access) {
  const Place place = use_host(data, size_bytes, access);
  job_.hosts.back().cannot_be_staged = true;
  return place;
}

Place JobBuilder::use_buffer(const std::shared_ptr<DeviceBuffer>& buffer, Range range, Access access) {
  if (const std::optional<JobScratch>& scratch = buffer->scratch) {
    if (scratch->job != &job_) {
      // Only here does the job meet the array, so what the command has added so far is taken back.
      job_.commands.resize(command_count_);
      job_.hosts.resize(host_count_);
      job_.buffers.resize(buffer_count_);
      fail(Status::invalid_argument, "an array is in another job's scratch memory");
    }
    return {range.start, range.size, scratch->index, 0, Space::scratch};
  }
  if (const std::optional<ModuleVariable>& variable = buffer->variable) {
    const std::uint32_t index = variable->index();
    const std::uint32_t module = use_module(variable->module);
    job_.modules[module].launches |= access != Access::reads;
    return {range.start, range.size, module, index, Space::variable};
  }
  for (Save& save : job_.saves) {
    save.is_written_later |= save.buffer == buffer && access != Access::reads;
  }
  auto use = std::ranges::find(job_.buffers, buffer, &BufferUse::buffer);
  if (use == job_.buffers.end()) {
    const bool replaces_all = access == Access::overwrites && range.size == buffer->size_bytes;
    use = job_.buffers.insert(use, {buffer, !replaces_all, false});
  }
  use->writes |= access != Access::reads;
  return {range.start, range.size, static_cast<std::uint32_t>(use - job_.buffers.begin()), 0, Space::buffer};
}

Place JobBuilder::use_variable(const std::shared_ptr<Module>& module, std::uint32_t variable,
                               std::size_t size_bytes) {
  return {0, size_bytes, use_module(module), variable, Space::variable};
}

std::uint32_t JobBuilder::use_module(const std::shared_ptr<Module>& module) {
  auto use = std::ranges::find(job_.modules, module, &ModuleUse::module);
  if (use == job_.modules.end()) {
    use = job_.modules.insert(use, {module, module->catalog});
  }
  return static_cast<std::uint32_t>(use - job_.modules.begin());
}

Place JobBuilder::new_scratch(std::uint64_t size_bytes) {
  job_.scratch_bytes.push_back(size_bytes);
  return {0, size_bytes, last_index(job_.scratch_bytes), 0, Space::scratch};
}

}  // namespace fgpu::client
