#!/usr/bin/env bash
# Runs promtool: the one on the PATH, or else Debian's, unpacked into bin/.
# conda-forge's prometheus does not have it.
set -euo pipefail

dir=$(cd "$(dirname "$0")/.." && pwd)/bin/promtool
PATH=$PATH:$dir/usr/bin

if ! command -v promtool >/dev/null; then
  command -v apt-get >/dev/null || { echo "Install promtool, which comes with Prometheus." >&2; exit 1; }
  mkdir -p "$dir/lists/partial"
  # With lists of its own, apt needs no root, and leaves the system alone.
  apt=(apt-get -qq -o "Dir::State::Lists=$dir/lists" -o "Dir::Cache=$dir" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  # Before Debian 13 it is part of prometheus.
  (cd "$dir" && { "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus; } && dpkg -x prom*.deb .)
fi
exec promtool "$@"
