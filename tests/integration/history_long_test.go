//go:build long

package integration

func init() { historiesPerKind = 50 }
