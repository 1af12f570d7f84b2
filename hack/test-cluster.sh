#!/usr/bin/env bash
# Usage: CONTEXT=name LOAD=command|REGISTRY=registry/path [ARCH=amd64] test-cluster.sh
# Builds the images of tests/cluster, brings them to the cluster, and runs that test. 'make test-cluster' calls it.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -z "${CONTEXT:-}" ]; then
  echo "Name the cluster by its context, as in CONTEXT=kind-kind. The test installs and uninstalls cagraft there." >&2
  exit 2
fi
if [ -z "${LOAD:-}${REGISTRY:-}" ]; then
  echo "Say how images reach the cluster: LOAD='kind load image-archive', or REGISTRY=registry.example.com/test." >&2
  exit 2
fi

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
# A new tag, since a node would keep the image of an earlier run.
export CONTEXT REGISTRY=${REGISTRY:-registry.invalid} TAG=test-$(date +%s)
arch=${ARCH:-$(go env GOARCH)}

ship() { # name:tag package
  GOOS=linux GOARCH=$arch hack/build.sh "$1" -ldflags "-s -w -X cagraft.dev/cagraft/internal/cli.version=${1#*:}" -o "$dir/binary" "$2"
  go -C hack/image run . -name "$REGISTRY/$1" -version "${1#*:}" ${LOAD:+-tarball "$dir/image.tar"} "$arch=$dir/binary"
  [ -z "${LOAD:-}" ] || $LOAD "$dir/image.tar"
}
ship "cagraft:$TAG" .
ship "cagraft:$TAG-next" .
ship "webhook:$TAG" ./tests/cluster/webhook

go test -vet=off -count=1 -tags cluster -timeout 30m -v ./tests/cluster
