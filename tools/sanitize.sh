#!/usr/bin/env bash
# Runs the C++ tests on the CPU device under ASan and UBSan. A report from any process fails the run, even if
# no test noticed, as when an engine dies and is replaced.
#
#   tools/sanitize.sh [ctest arguments]
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

use_sanitizer_build
build_targets forkgpud forkgpu-admin forkgpu-engine-cpu forkgpu-compiler-cpu forkgpu-tests forkgpu-device-tests \
  forkgpu-codec-tests

reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
# Some tests' processes become other users.
chmod 1733 "$reports"
# SIGBUS is how a process learns that a test has shrunk its shared memory.
export ASAN_OPTIONS=log_path=$reports/report:log_exe_name=1:handle_abort=1:handle_sigbus=0
export UBSAN_OPTIONS=print_stacktrace=1

ctest_with_reports "$reports" --exclude-regex '^python/|^CUDA device: ' "$@"
