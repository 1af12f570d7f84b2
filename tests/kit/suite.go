package kit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"runtime"
	"testing"
)

// Main starts a cluster with cagraft installed, runs a package's tests against
// it, and returns their exit code. Each setup step runs before the tests.
// SERVER_SIDE_APPLY sets that flag for every controller.
func (s *Suite) Main(m *testing.M, apiServerFlags []string, setup ...func(context.Context) error) int {
	if file := os.Getenv(clockVariable); file != "" {
		return runOnClock(file)
	}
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

// InPatchMode runs tests once more, with server-side apply turned off.
func (s *Suite) InPatchMode(t *testing.T, tests ...func(*testing.T)) {
	t.Helper()
	defer func(flags []string) { s.Flags = flags }(s.Flags)
	s.Flags = []string{"--server-side-apply=false"}
	for _, test := range tests {
		t.Run(path.Ext(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name())[1:], test)
	}
}
