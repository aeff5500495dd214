#include "tools/admin/doctor/doctor.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "protocol/error.hpp"
#include "tools/admin/commands.hpp"
#include "tools/admin/doctor/checks.hpp"

namespace fgpu::doctor {
namespace {

using Json = nlohmann::ordered_json;

const char* name_of(State state) {
  return std::array{"ok", "skipped", "warning", "failed"}.at(static_cast<std::size_t>(state));
}

void print_json(const Findings& findings) {
  Json checks = Json::array();
  for (const auto& [name, state, detail, fix] : findings) {
    checks.push_back({{"name", name}, {"state", name_of(state)}, {"detail", detail}, {"fix", fix}});
  }
  const Json report{{"format", 1}, {"checks", checks}};
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table(const Findings& findings) {
  for (const auto& [name, state, detail, fix] : findings) {
    fmt::print("{:<8} {:<14} {}\n", name_of(state), name, printable(detail));
    if (!fix.empty()) {
      fmt::print("{:<23} Fix: {}\n", "", fix);
    }
  }
}

}  // namespace

int run(const BrokerFolder& folder, const Options& options) {
  Findings findings;
  if (options.pid) {
    check_process(findings, *options.pid);
  } else {
    check_host(findings);
    check_broker(findings, folder, options.user);
  }
  (options.as_json ? print_json : print_table)(findings);
  return std::ranges::count(findings, State::failed, &Finding::state) == 0 ? 0 : kNotReadyExit;
}

}  // namespace fgpu::doctor
