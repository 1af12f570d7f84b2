package kit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
)

// Main starts a cluster with cagraft installed, runs a package's tests against
// it, and returns their exit code. Each setup step runs before the tests.
// SERVER_SIDE_APPLY sets that flag for every controller.
func (s *Suite) Main(m *testing.M, apiServerFlags []string, setup ...func(context.Context) error) int {
	ctx := context.Background()
	code := 1
	if mode := os.Getenv("SERVER_SIDE_APPLY"); mode != "" {
		s.Flags = []string{"--server-side-apply=" + mode}
	}
	err := func() (err error) {
		if s.Cluster, err = StartCluster(ctx, apiServerFlags...); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.Stop()) }()
		if s.Binary, err = Build(ctx, s.Dir, buildFlags...); err != nil {
			return err
		}
		for _, step := range append([]func(context.Context) error{s.Install}, setup...) {
			if err := step(ctx); err != nil {
				return err
			}
		}
		code = m.Run()
		return nil
	}()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}
