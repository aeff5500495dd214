#include "tools/admin/run.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "broker/daemon/helper_path.hpp"
#include "forkgpu/forkgpu.h"
#include "protocol/error.hpp"
#include "protocol/stand_in.hpp"
#include "tools/admin/commands.hpp"

namespace fgpu {
namespace {

// As a shell's.
constexpr int kCannotRunExit = 126;
constexpr int kNoSuchCommandExit = 127;

using Variables = std::vector<std::pair<std::string, std::string>>;

std::string library_path() {
  const std::string folder = helper_path("dropin");
  if (::access((folder + "/libcuda.so.1").c_str(), R_OK) != 0) {
    fail_errno(fmt::format("find the stand-in libcuda.so.1 in \"{}\"", printable(folder)));
  }
  if (folder.find_first_of(":;$") != std::string::npos) {
    fail(Status::invalid_argument,
         "the library path cannot hold \"{}\", which has one of : ; $ in it; install forkgpu elsewhere",
         printable(folder));
  }
  const char* inherited = std::getenv("LD_LIBRARY_PATH");
  const std::string rest = without_stand_in(inherited != nullptr ? inherited : "");
  return rest.empty() ? folder : folder + ":" + rest;
}

void check_setting(const std::string& pair) {
  const std::size_t equals = pair.find('=');
  if (equals == std::string::npos || pair.find(',') != std::string::npos) {
    throw CLI::ValidationError("--set", fmt::format("\"{}\" is not one NAME=VALUE", printable(pair)));
  }
  if (fgpu_configure(pair.substr(0, equals).c_str(), pair.substr(equals + 1).c_str()) != FGPU_OK) {
    throw CLI::ValidationError("--set", fgpu_last_error());
  }
}

/// As both a shell and systemd read it.
std::string in_quotes(const std::string& value) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/:.,=_+-@%").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(value, is_plain)) {
    return value;
  }
  std::string text = "\"";
  for (const char letter : value) {
    text.append(std::string_view("\"\\`$").find(letter) != std::string_view::npos ? 1 : 0, '\\')
        .push_back(letter);
  }
  return text + '"';
}

int become(std::vector<std::string> command, const Variables& variables) {
  for (const auto& [name, value] : variables) {
    check(::setenv(name.c_str(), value.c_str(), 1), "set the environment");  // NOLINT(concurrency-mt-unsafe)
  }
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  ::execvp(words[0], words.data());
  const int error_number = errno;
  std::cerr << fmt::format("forkgpu: cannot run \"{}\": {}\n", printable(command[0]),
                           std::generic_category().message(error_number));
  return error_number == ENOENT ? kNoSuchCommandExit : kCannotRunExit;
}

/// How many words are this command's own: up to "--", or the first that is no option or option's value.
std::size_t count_own(std::span<char*> words) {
  std::size_t at = 0;
  while (at < words.size() && words[at][0] == '-' && std::string_view(words[at]) != "--") {
    const std::string_view word = words[at];
    at += word == "--set" || word == "--dir" ? 2 : 1;
  }
  return std::min(at, words.size());
}

}  // namespace

int run_with_stand_in(std::span<char*> words, const std::optional<std::string>& dir) {
  CLI::App app(
      "Runs an unmodified PyCUDA program through the broker, so that it works after a fork.\n"
      "  forkgpu run [OPTIONS] -- COMMAND...",
      "forkgpu run");
  std::string folder = dir.value_or("");
  std::vector<std::string> settings;
  bool prints = false;
  bool exports = false;
  app.add_option("--dir", folder, "The broker's folder")->type_name("DIR");
  app.add_option("--set", settings, "A client setting, such as timeout_ms, priority or inherit_bytes")
      ->type_name("NAME=VALUE")
      ->each(check_setting);
  CLI::Option* print = app.add_flag("--print-env", prints,
                                    "Print the variables, as for systemd's EnvironmentFile, and run nothing");
  app.add_flag("--export", exports, "Print them as a shell's commands, as for Apache's envvars")
      ->needs(print);

  const std::span<char*> own = words.first(count_own(words));
  std::vector<std::string> command(words.begin() + std::ssize(own), words.end());
  if (!command.empty() && command.front() == "--") {
    command.erase(command.begin());
  }
  try {
    app.parse(std::vector<std::string>(own.rbegin(), own.rend()));
    if (command.empty() != prints) {
      throw CLI::ValidationError("give either a command or --print-env");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageExit;
  }

  Variables variables{{"LD_LIBRARY_PATH", library_path()}};
  if (!folder.empty()) {
    variables.emplace_back("FORKGPU_DIR", std::filesystem::absolute(folder));
  }
  if (!settings.empty()) {
    variables.emplace_back("FORKGPU_CONFIGURE", fmt::format("{}", fmt::join(settings, ",")));
  }
  if (!prints) {
    return become(std::move(command), variables);
  }
  for (const auto& [name, value] : variables) {
    std::cout << (exports ? "export " : "") << name << '=' << in_quotes(value) << '\n';
  }
  return 0;
}

}  // namespace fgpu
