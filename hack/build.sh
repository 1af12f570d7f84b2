#!/usr/bin/env bash
# Usage: build.sh WHAT [GO BUILD ARGUMENTS...]
# Runs go build. If that takes a while, it says what it builds and how far it has come.
set -euo pipefail

what=$1
shift
log=$(mktemp)

report() {
  while sleep 10 3>&- && kill -0 $$ 2>/dev/null; do
    downloaded=$(grep -c '^go: downloading' "$log" || true)
    compiled=$(grep -cv '^go: ' "$log" || true)
    echo "Building $what: $downloaded modules downloaded, $compiled packages compiled (${SECONDS}s)" >&3
  done
}
# A sleep that outlives the reporter must hold no pipe open.
report 3>&2 >/dev/null 2>&1 &
reporter=$!
trap 'kill $reporter 2>/dev/null; rm -f "$log"' EXIT

if ! go build -v "$@" 2>"$log"; then
  grep -Ev '^(go: downloading |[^ ]+$)' "$log" >&2
  exit 1
fi
