#!/usr/bin/env bash
# Prints a folder that has etcd, kube-apiserver and kubectl, and fetches them
# into bin/ if need be. K8S_VERSION picks the API server.
set -euo pipefail

default=1.34.3
version=${K8S_VERSION:-$default}
root=$(cd "$(dirname "$0")/.." && pwd)

complete() { [ -x "$1/etcd" ] && [ -x "$1/kube-apiserver" ] && [ -x "$1/kubectl" ]; }

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
  if complete "$KUBEBUILDER_ASSETS"; then
    echo "$KUBEBUILDER_ASSETS"
    exit
  fi
  echo "KUBEBUILDER_ASSETS=$KUBEBUILDER_ASSETS lacks etcd, kube-apiserver or kubectl; correct or unset it." >&2
  exit 1
fi

if dir=$("$root/hack/conda.sh" "k8s-$version" "kubernetes-server=$version" "kubernetes-client=$default" etcd) && complete "$dir"; then
  echo "$dir"
  exit
fi

if dir=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use "${version%.*}.x" --bin-dir "$root/bin" -p path) && complete "$dir"; then
  echo "$dir"
  exit
fi

cat >&2 <<MESSAGE
Cannot get a Kubernetes $version control plane. Do one of these:
  - set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver and kubectl
  - install micromamba, which takes them from conda-forge
  - let setup-envtest reach its download site
MESSAGE
exit 1
