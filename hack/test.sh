#!/usr/bin/env bash
# Usage: test.sh [GO TEST ARGUMENTS...]
# Runs go test, and then says what go test does not: that tests were skipped.
set -euo pipefail

CAGRAFT_SKIPPED=$(mktemp)
export CAGRAFT_SKIPPED
trap 'rm -f "$CAGRAFT_SKIPPED"' EXIT

code=0
# Vetting is left to lint, since it analyses every dependency again for each set of flags.
go test -vet=off -count=1 "$@" || code=$?
if [ -s "$CAGRAFT_SKIPPED" ]; then
  echo "SKIPPED: $(cut -d/ -f1 "$CAGRAFT_SKIPPED" | sort -u | grep -c .) tests that need a later Kubernetes, such as 1.36 for the guard, or 1.30 for least privilege."
fi
exit $code
