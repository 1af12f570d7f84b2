package main

import (
	"context"
	"errors"
	"os"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// upgradeCertManager takes a Certificate that is stored as v1alpha2 to cert-manager 1.7.0.
func (s story) upgradeCertManager(ctx context.Context) ([]step, error) {
	releases, err := s.app.CertManagerReleases(ctx, "certificates")
	policy, readErr := os.ReadFile(kit.Root("config", "components", "conversion-check", "policy.yaml"))
	if err := errors.Join(err, readErr); err != nil {
		return nil, err
	}
	if err := s.cluster.Deploy(ctx, kit.Deployer, string(policy)); err != nil {
		return nil, err
	}

	const condition = "-n widget-system get cainj/widgets -o jsonpath={.status.conditions[?(@.type==\"StorageMigrated\")].message}"
	allowMigration := func() error { return s.cluster.Deploy(ctx, kit.Deployer, kit.MigrationRole("cert-manager.io")) }
	return []step{
		{heading: "An early cert-manager stores a Certificate as v1alpha2. After the upgrade to 1.6.1, it is still stored in that version.",
			command: upgrade, file: "cert-manager-early.yaml", stdin: releases.Early, want: "serverside-applied"},
		{command: upgrade, file: "certificate.yaml", stdin: s.app.OldCertificate(), want: "serverside-applied", settles: true},
		{command: upgrade, file: "cert-manager-1.6.1.yaml", stdin: releases.V161, want: "serverside-applied"},
		{command: condition, want: "stored as v1alpha2", settles: true},

		{heading: "Without its conversion webhook, that Certificate would lose fields. So a release that drops the conversion is refused.",
			command: upgrade, file: "cert-manager-without-conversion.yaml", stdin: releases.Unconverted, want: target.LossyDrop, fails: true},

		{heading: "cagraft gets the permission to migrate cert-manager's objects. Then 1.7.0, which has only v1, passes and loses nothing.",
			before: allowMigration, command: "-n widget-system wait --for=condition=StorageMigrated --timeout=1m cainj/widgets", want: "condition met"},
		{command: upgrade, file: "cert-manager-1.7.0.yaml", stdin: releases.V170, want: "serverside-applied"},
		{command: "-n widget-system get certificate.v1.cert-manager.io/old -o jsonpath={.spec.privateKey}", want: "4096", settles: true},
	}, nil
}
