#!/usr/bin/env bash
# Installs what is missing, builds the prefork example, and has it colour-shift a JPEG, PNG or WebP photo
# (or a picture that it draws) through the broker.
#
#   tools/demo.sh [PHOTO] [options of forkgpu-demo; see --help]
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$root/tools/install-deps.sh"
build_targets forkgpu-demo
exec "$build/bin/forkgpu-demo" "$@"
