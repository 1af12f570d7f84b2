#!/usr/bin/env bash
# Usage: conda.sh NAME PACKAGE...
# Installs conda-forge packages into bin/NAME once, and prints their folder.
set -euo pipefail

prefix=$(cd "$(dirname "$0")/.." && pwd)/bin/$1
shift

if [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is not installed, so conda-forge cannot provide: $*" >&2
    exit 1
  fi
  echo "Installing $* from conda-forge" >&2
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/.packages"
fi
echo "$prefix/bin"
