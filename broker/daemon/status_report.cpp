#include "broker/daemon/status_report.hpp"

#include <nlohmann/json.hpp>

namespace fgpu {

std::string status_json(const Services& services, const CompileService& compiler) {
  using Json = nlohmann::ordered_json;
  const EngineStatus engine = services.engines.status();
  const PublishedStore::Totals published = services.published.totals();
  const Json status{
      {"version", FORKGPU_VERSION},
      {"pid", ::getpid()},
      {"dir", services.settings.dir},
      {"clients", services.clients.connected()},
      {"held_off", services.clients.faults().held_off()},
      {"shared_bytes", services.clients.shared_bytes()},
      {"device_bytes", engine.device_bytes},
      {"pool_bytes", engine.pool_bytes},
      {"published", published.count},
      {"published_bytes", published.size_bytes},
      {"device_allocations", engine.allocations},
      {"jobs_done", engine.jobs_done},
      {"batches_done", engine.batches_done},
      {"jpegs_decoded", engine.jpegs_decoded},
      {"jpeg_batches", engine.jpeg_batches},
      {"compilations", compiler.compilations()},
      {"cache_hits", compiler.cache_hits()},
      {"engines", Json::array({Json{{"device", engine.device},
                                    {"name", engine.name},
                                    {"pid", engine.pid},
                                    {"restarts", engine.restarts},
                                    {"ready", engine.problem.empty()},
                                    {"problem", engine.problem},
                                    {"standby_pid", engine.standby_pid},
                                    {"standby_problem", engine.standby_problem},
                                    {"last_fault", engine.last_fault}}})},
  };
  // All ASCII, so that no name acts on a terminal. A folder's need not be UTF-8.
  return status.dump(2, ' ', true, Json::error_handler_t::replace);
}

}  // namespace fgpu
