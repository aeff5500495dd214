#include "client-lib/core/api.hpp"
#include "client-lib/core/binding.hpp"
#include "client-lib/core/program.hpp"
#include "client-lib/core/recovery.hpp"

using namespace fgpu;
using namespace fgpu::client;

namespace {

/// Files are read before the lock is taken.
template <typename MakeProgram>
fgpu_status make_module(fgpu_module** module, MakeProgram make_program) {
  return call([&] {
    *not_null(module, "module") = nullptr;
    wire::ProgramT program = make_program();
    const Lock lock(the_client().mutex);
    *module = new fgpu_module{std::make_shared<Module>(std::move(program))};
  });
}

}  // namespace

fgpu_status fgpu_module_from_source(const fgpu_source* source, fgpu_module** module) {
  return make_module(module, [&] { return program_from_source(*not_null(source, "source")); });
}

fgpu_status fgpu_module_from_image(const void* image, size_t size_bytes, fgpu_module** module) {
  return make_module(module, [&] {
    return program_from_image({static_cast<const std::uint8_t*>(not_null(image, "image")), size_bytes});
  });
}

fgpu_status fgpu_module_from_file(const char* path, fgpu_module** module) {
  return make_module(module, [&] { return program_from_file(not_null(path, "path")); });
}

fgpu_status fgpu_module_compile(fgpu_module* module) {
  return call_locked([&](Client& client, Lock& lock) {
    const std::shared_ptr<Module> held = not_null(module, "module")->module;
    drop_link_if_broken(client);
    load_module(client, lock, *held);
  });
}

fgpu_status fgpu_module_symbol_size(fgpu_module* module, const char* name, size_t* size_bytes) {
  return call_locked([&](Client& client, Lock& lock) {
    const std::shared_ptr<Module> held = not_null(module, "module")->module;
    load_module(client, lock, *held);
    const std::uint32_t index = held->catalog->find_variable(not_null(name, "name"));
    *not_null(size_bytes, "size_bytes") = held->catalog->description.variables[index]->size_bytes;
  });
}

void fgpu_module_release(fgpu_module* module) { release(module); }

fgpu_status fgpu_function_create(fgpu_module* module, const char* name, fgpu_function** function) {
  return call_locked([&](Client&, Lock&) {
    *not_null(function, "function") = nullptr;
    *function = new fgpu_function{{not_null(module, "module")->module, not_null(name, "name")}};
  });
}

void fgpu_function_release(fgpu_function* function) { release(function); }

fgpu_status fgpu_function_parameters(fgpu_function* function, fgpu_parameter* parameters, size_t capacity,
                                     size_t* count) {
  return call_locked([&](Client& client, Lock& lock) {
    Function& kernel = not_null(function, "function")->function;
    load_module(client, lock, *kernel.module());
    const auto& described = kernel.module()->catalog->description.kernels[kernel.index()]->parameters;
    *not_null(count, "count") = described.size();
    for (std::size_t index = 0; index < std::min(capacity, described.size()); ++index) {
      const wire::ParameterT& from = *described[index];
      fgpu_parameter& to = not_null(parameters, "parameters")[index];
      to = {static_cast<fgpu_parameter_kind>(from.kind), static_cast<fgpu_dtype>(from.dtype), from.lanes,
            from.size_bytes, from.offset_bytes};
      copy_text(to.type_name, from.type_name);
    }
  });
}
