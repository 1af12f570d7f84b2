//go:build race

package kit

// The controller under test has the race detector whenever the tests do.
var buildFlags = []string{"-race"}
