#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "client-lib/core/catalog.hpp"
#include "client-lib/core/link.hpp"

namespace fgpu::client {

struct DeviceBuffer;

/// Variables' first bytes, by symbol.
using VariableValues = std::map<std::string, Bytes>;

/// The recipe for a loaded module. Make and destroy it with the client locked.
struct Module : std::enable_shared_from_this<Module> {
  explicit Module(wire::ProgramT source);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  /// Has the broker compile and load it. Needs no lock, and changes nothing here.
  [[nodiscard]] wire::ModuleReadyT request_load(Link& link) const;

  /// Takes what request_load() returned. The variables are as compiled until `restored` is set.
  void adopt(Link& link, wire::ModuleReadyT ready);

  /// A job has set a variable.
  void note_value(const std::string& symbol, ByteView value);

  const wire::ProgramT program;
  Binding binding;
  bool restored = false;
  /// Null until first loaded. It stays the same object for as long as loads give the same description.
  std::shared_ptr<Catalog> catalog;

  /// What a new link starts the variables with: those inherited, overlaid with those set from the host.
  VariableValues values;
  /// Those that kernels can change, as they were at the last fork, if nothing has changed them since.
  std::optional<VariableValues> snapshot;
  /// A kernel may have changed them on this link.
  bool launched = false;
  /// By variable: those that have been made buffers, which any job may change, even if they are constant.
  std::map<std::uint32_t, std::weak_ptr<DeviceBuffer>> variable_buffers;
  /// By kernel: those that may have ended an engine, and have not run well since.
  std::map<std::uint32_t, wire::Suspicion> suspicions;
  /// Why this process could not inherit them.
  std::optional<Error> loss;
};

/// A kernel, by name.
class Function {
 public:
  Function(std::shared_ptr<Module> module, std::string name)
      : module_(std::move(module)), name_(std::move(name)) {}

  [[nodiscard]] const std::shared_ptr<Module>& module() const { return module_; }

  /// Its index in the module's catalog, which must have been loaded.
  std::uint32_t index();

 private:
  std::shared_ptr<Module> module_;
  std::string name_;
  std::shared_ptr<const Catalog> looked_up_in_;
  std::uint32_t index_ = 0;
};

}  // namespace fgpu::client
