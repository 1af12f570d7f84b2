#!/usr/bin/env bash
# Usage: dist.sh FOLDER VERSION OS-ARCH...
# Packs the binaries in bin/OS-ARCH into FOLDER, and writes the checksums.
set -euo pipefail
cd "$(dirname "$0")/.."

dist=$1 version=$2
shift 2
for platform in "$@"; do
  cp LICENSE "bin/$platform/"
  # kubectl finds a plug-in, and its completion, by these names.
  ln -sf cagraft "bin/$platform/kubectl-cagraft"
  ln -sf cagraft "bin/$platform/kubectl_complete-cagraft"
  tar -czf "$dist/cagraft_${version}_${platform/-/_}.tar.gz" -C "bin/$platform" cagraft kubectl-cagraft kubectl_complete-cagraft LICENSE
done

cd "$dist"
if command -v sha256sum >/dev/null; then sum=(sha256sum); else sum=(shasum -a 256); fi
"${sum[@]}" "cagraft_${version}_"*.tar.gz install.yaml install-guarded.yaml >checksums.txt
