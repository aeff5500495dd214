#include "client-lib/image/replace_file.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "protocol/descriptor.hpp"
#include "protocol/error.hpp"

namespace fgpu::image {
namespace {

namespace fs = std::filesystem;

/// As many as Linux follows.
constexpr int kMostLinks = 40;

/// Whether it is /proc/PID/fd/NUMBER by any name, such as /dev/fd/1.
bool names_descriptor(const fs::path& path) {
  std::error_code ignored;
  const fs::path folder = fs::canonical(path.parent_path(), ignored);
  return folder.native().starts_with("/proc/") && folder.filename() == "fd";
}

/// The file at their end need not exist. It stops at a descriptor's name, which stands for an open file.
fs::path follow_links(fs::path path) {
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code is_no_link;
    const fs::path target = fs::read_symlink(path, is_no_link);
    if (is_no_link || names_descriptor(path)) {
      return path;
    }
    path = path.parent_path() / target;
  }
  fail_errno("open it", ELOOP);
}

void write_file(const fs::path& path, ByteView contents) {
  const auto open = [](const fs::path& name, int flags) {
    return Descriptor(
        check(retry_interrupted([&] { return ::open(name.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666); }),
              "open it"));
  };
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) {
    // So a link that the kernel will not follow, as another user's in /tmp, is not followed here.
    fail_errno("open it", errno);
  }
  if (exists && !S_ISREG(old.st_mode) && !S_ISSOCK(old.st_mode)) {
    write_all(open(path, 0).get(), contents);
    return;
  }
  const fs::path target = follow_links(path);
  if (std::error_code ignored; exists && fs::equivalent(target.parent_path(), "/proc/self/fd", ignored)) {
    // Opening it anew would give another position in the file, and a socket cannot be opened.
    write_all(std::stoi(target.filename()), contents);
    return;
  }
  if (exists && (S_ISSOCK(old.st_mode) || names_descriptor(target))) {
    write_all(open(path, O_APPEND).get(), contents);
    return;
  }
  std::uint64_t random = 0;
  check(::getrandom(&random, sizeof random, 0), "name a temporary file");
  const fs::path temporary = target.parent_path() / fmt::format(".forkgpu-{:016x}.tmp", random);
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

void replace_file(const fs::path& path, ByteView contents) {
  try {
    write_file(path, contents);
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", printable(path.native()), error.what());
  }
}

}  // namespace fgpu::image
