#!/usr/bin/env bash
# Fails if 'make generate' changes anything.
set -euo pipefail
cd "$(dirname "$0")/.."

checksums() { find api config -type f -exec cksum {} + | sort -k3; }

before=$(checksums)
make --no-print-directory generate
if ! diff <(echo "$before") <(checksums); then
  echo "Generated files were out of date; commit what 'make generate' has just written." >&2
  exit 1
fi
