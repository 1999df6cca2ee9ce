#!/bin/bash
# Builds everything with this system's gcc and libraries, and runs the unit tests.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools/install-packages.sh libcmocka-dev
tools/build.sh build-test/units --werror --auto-features enabled
meson test -C build-test/units --print-errorlogs
