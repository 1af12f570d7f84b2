package ssa

import fluxssa "github.com/fluxcd/pkg/ssa"

// BypassOneRequestClient makes the resource manager write as a version of it
// would that no longer calls Patch: past the client that keeps the reply.
func (m *Manager) BypassOneRequestClient() {
	m.resources = fluxssa.NewResourceManager(m.client, nil, fluxssa.Owner{Field: m.policy.Owner})
}
