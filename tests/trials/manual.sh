#!/bin/bash
# manual.py, for a root that has no Python yet.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools/install-packages.sh
exec tests/trials/manual.py
