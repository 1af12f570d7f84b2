package kube

import (
	"context"
	"fmt"
	goversion "go/version"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"cagraft.dev/cagraft/internal/bundle"
)

// MatchCertificateParser has this process take the certificates that the API server does.
// Those before 1.32 refuse fewer.
func MatchCertificateParser(ctx context.Context, config *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	info, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the API server's version: %w", err)
	}
	running, err := version.ParseGeneric(info.GitVersion)
	if err != nil || running.AtLeast(version.MajorMinor(1, 32)) {
		return err
	}
	// A later patch release keeps its defaults, but may be built with a later Go.
	toolchain, _, _ := strings.Cut(info.GoVersion, " ")
	if goversion.Compare(toolchain, "go1.23") < 0 {
		bundle.TakeCriticalExtensions()
	}
	return bundle.TakeNegativeSerials()
}
