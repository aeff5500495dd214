#include "examples/prefork/options.hpp"

#include <CLI/CLI.hpp>
#include <cstdlib>

namespace demo {

Options parse_options(int argc, char** argv) {
  Options options;
  CLI::App app("Forked workers shift a photo's colour with their own CUDA kernel, through forkgpu.",
               "forkgpu-demo");
  app.add_option("photo", options.photo, "A JPEG, PNG or WebP (default: a drawn picture)");
  app.option_defaults()->always_capture_default();
  app.add_option("-o,--output", options.output, "The PNG to write");
  app.add_option("--shift", options.shift, "What to add to L, a and b")->delimiter(',')->type_name("L,A,B");
  app.add_option("--workers", options.workers, "Processes to fork")->check(CLI::Range(1, 256));
  app.add_option("--seconds", options.seconds, "How long each repeats the job")
      ->check(CLI::Range(0.0, 3600.0));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));  // NOLINT(concurrency-mt-unsafe): there is one thread.
  }
  return options;
}

}  // namespace demo
