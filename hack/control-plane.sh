#!/usr/bin/env bash
# Prints a folder that has etcd, kube-apiserver and kubectl, and puts them into
# bin/ if need be. K8S_VERSION picks the API server: those that have a module in
# hack/kubernetes are built from source, and others come from conda-forge.
set -euo pipefail

default=1.37.2
version=${K8S_VERSION:-$default}
root=$(cd "$(dirname "$0")/.." && pwd)

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
  for program in etcd kube-apiserver kubectl; do
    if [ ! -x "$KUBEBUILDER_ASSETS/$program" ]; then
      echo "KUBEBUILDER_ASSETS=$KUBEBUILDER_ASSETS lacks $program; correct or unset it." >&2
      exit 1
    fi
  done
  echo "$KUBEBUILDER_ASSETS"
  exit
fi

module=$root/hack/kubernetes/${version%.*}
if ! grep -qsF "k8s.io/kubernetes v$version" "$module/go.mod"; then
  exec "$root/hack/conda.sh" "k8s-$version" "kubernetes-server=$version" kubernetes-client=1.34.3 etcd
fi

dir=$root/bin/k8s-$version
inputs=$(cat "$module/go.mod" "$0" | cksum)
if [ "$(cat "$dir/.inputs" 2>/dev/null)" != "$inputs" ]; then
  echo "Building Kubernetes $version from source, once. KUBEBUILDER_ASSETS skips this." >&2
  mkdir -p "$dir"
  IFS=. read -r major minor _ <<<"$version"
  stamp="-X k8s.io/component-base/version"
  # No flag but the linker's, so that the build cache is shared with the tests and the demo.
  (cd "$module" && "$root/hack/build.sh" "Kubernetes (about 2,400 packages)" -o "$dir/" \
    -ldflags "-s -w $stamp.gitVersion=v$version $stamp.gitMajor=$major $stamp.gitMinor=$minor" $(go list tool | grep -v controller-manager)) >&2
  if [ "$version" = "$default" ]; then
    mv "$dir/server" "$dir/etcd" # Go names it after its package
  else
    others=$(K8S_VERSION=$default "$0")
    ln -f "$others/etcd" "$others/kubectl" "$dir/"
  fi
  echo "$inputs" >"$dir/.inputs"
fi
echo "$dir"
