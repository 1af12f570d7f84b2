package ssa

// BypassOneRequestClient makes the resource manager write as a version of it
// would that no longer calls Patch: past the client that keeps the reply.
func (m *Manager) BypassOneRequestClient() {
	m.applier = m.client
}
