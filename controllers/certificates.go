package controllers

import (
	"context"

	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

var certificateCRD = target.Ref{Kind: target.CRD, Name: source.CertificateCRD}

// watchCertificates starts that watch when a source first needs it, so that
// cagraft runs without cert-manager.
func (c *controller) watchCertificates(ctx context.Context) error {
	if c.inventory.Get(certificateCRD).Target == nil {
		return source.ErrNoCertManager
	}
	return c.Certificates.Ensure(ctx, c.sourceHandler(source.Certificate))
}

// certManagerChanged follows the arrival or removal of cert-manager's CRD.
func (c *controller) certManagerChanged() {
	c.Certificates.Stop()
	for _, key := range c.roster.readersOfKind(source.Certificate) {
		c.bundles.add(key)
	}
}
