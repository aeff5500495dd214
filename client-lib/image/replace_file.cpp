#include "client-lib/image/replace_file.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <cstdio>

#include "protocol/descriptor.hpp"
#include "protocol/error.hpp"

namespace fgpu::image {
namespace {

void write_file(const std::filesystem::path& path, ByteView contents) {
  const auto open = [](const std::filesystem::path& name, int flags) {
    return Descriptor(
        check(retry_interrupted([&] { return ::open(name.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666); }),
              "open it"));
  };
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    write_all(open(path, 0).get(), contents);
    return;
  }
  const std::filesystem::path target = exists ? std::filesystem::canonical(path) : path;
  std::uint64_t random = 0;
  check(::getrandom(&random, sizeof random, 0), "name a temporary file");
  const std::filesystem::path temporary = target.parent_path() / fmt::format(".forkgpu-{:016x}.tmp", random);
  Descriptor file = open(temporary, O_CREAT | O_EXCL);
  try {
    if (exists) {
      // Some file systems have no permissions.
      ::fchmod(file.get(), old.st_mode & ACCESSPERMS);
    }
    write_all(file.get(), contents);
    check(::close(file.release()), "finish writing it");
    check(::rename(temporary.c_str(), target.c_str()), "put it in place");
  } catch (const std::exception&) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

void replace_file(const std::filesystem::path& path, ByteView contents) {
  try {
    write_file(path, contents);
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", printable(path.native()), error.what());
  }
}

}  // namespace fgpu::image
