//go:build !race

package kit

var buildFlags []string
