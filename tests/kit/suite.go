package kit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/version"
)

// Suite is what the tests of one package share: the binary, and a pool of clusters.
// Each controller sees its whole cluster, so tests that run in parallel get one each.
type Suite struct {
	Binary  string
	Version *version.Version

	apiServerFlags []string
	setup          []func(context.Context, *Cluster) error

	mu   sync.Mutex
	all  []*Cluster
	idle []*Cluster
	// lent has the cluster of each test, by its name.
	lent map[string]*Cluster
}

// Main runs a package's tests, and returns their exit code. Each cluster has cagraft
// installed, and has been through the setup steps.
func (s *Suite) Main(m *testing.M, apiServerFlags []string, setup ...func(context.Context, *Cluster) error) int {
	if file := os.Getenv(clockVariable); file != "" {
		return runOnClock(file)
	}
	s.apiServerFlags, s.setup, s.lent = apiServerFlags, setup, map[string]*Cluster{}
	code := 1
	err := s.begin(context.Background())
	if err == nil {
		code = m.Run()
	}
	for _, cluster := range s.all {
		err = errors.Join(err, cluster.Stop())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// begin starts the first cluster, and builds the binary unless CAGRAFT_BINARY names one.
func (s *Suite) begin(ctx context.Context) error {
	first, err := s.startCluster(ctx)
	if err != nil {
		return err
	}
	s.idle, s.Version = []*Cluster{first}, first.Version
	s.Binary = os.Getenv("CAGRAFT_BINARY")
	if s.Binary == "" {
		s.Binary, err = build(ctx, first.Dir, buildFlags...)
	}
	return err
}

func (s *Suite) startCluster(ctx context.Context) (*Cluster, error) {
	cluster, err := StartCluster(ctx, s.apiServerFlags...)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.all = append(s.all, cluster)
	s.mu.Unlock()

	if err := cluster.Install(ctx); err != nil {
		return nil, err
	}
	for _, step := range s.setup {
		if err := step(ctx, cluster); err != nil {
			return nil, err
		}
	}
	return cluster, nil
}

// clusterOf returns the cluster of the test or of one around it, or else lends it one until it ends.
func (s *Suite) clusterOf(t *testing.T) *Cluster {
	t.Helper()
	cluster, isLent := s.find(t.Name())
	if isLent {
		return cluster
	}
	if cluster == nil {
		var err error
		cluster, err = s.startCluster(context.WithoutCancel(t.Context()))
		if err != nil {
			t.Fatal(err)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent[t.Name()] = cluster
	t.Cleanup(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.lent, t.Name())
		s.idle = append(s.idle, cluster)
	})
	return cluster
}

// find takes an idle cluster out of the pool, if the test has none and there is one.
func (s *Suite) find(test string) (cluster *Cluster, isLent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := test; name != "."; name = path.Dir(name) {
		if s.lent[name] != nil {
			return s.lent[name], true
		}
	}
	if len(s.idle) > 0 {
		cluster, s.idle = s.idle[0], s.idle[1:]
	}
	return cluster, false
}

// Apart returns a cluster of the test's own, whose API server has these flags.
func (s *Suite) Apart(t *testing.T, flags ...string) *Cluster {
	t.Helper()
	g := gomega.NewWithT(t)
	cluster, err := StartCluster(t.Context(), flags...)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	t.Cleanup(func() { g.Expect(cluster.Stop()).To(gomega.Succeed()) })
	g.Expect(cluster.Install(t.Context())).To(gomega.Succeed())
	return cluster
}

// HasPolicies reports whether the API server can run the guard.
func (s *Suite) HasPolicies() bool { return hasPolicies(s.Version) }

// NeedPolicies skips the test on an API server that cannot run the guard.
func (s *Suite) NeedPolicies(t *testing.T) {
	t.Helper()
	s.Need(t, "the guard", 36)
}

// Need skips the test on an API server before that minor version. go test would not
// say so, and so the test is also listed in the file CAGRAFT_SKIPPED, if that is set.
func (s *Suite) Need(t *testing.T, feature string, minor uint) {
	t.Helper()
	if s.Version.Minor() >= minor {
		return
	}
	if list := os.Getenv("CAGRAFT_SKIPPED"); list != "" {
		file, err := os.OpenFile(list, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
		_, err = fmt.Fprintln(file, t.Name())
		gomega.NewWithT(t).Expect(errors.Join(err, file.Close())).To(gomega.Succeed())
	}
	t.Skipf("%s needs Kubernetes 1.%d, and this is %s", feature, minor, s.Version)
}

// InPatchMode runs tests once more, with server-side apply turned off. It is for a test named TestInPatchMode.
func InPatchMode(t *testing.T, tests ...func(*testing.T)) {
	t.Helper()
	gomega.NewWithT(t).Expect(t.Name()).To(gomega.Equal(patchModeTest))
	for _, test := range tests {
		t.Run(NameOf(test), test)
	}
}

// NameOf returns the name of a function, for a subtest that runs it.
func NameOf[T any](test func(T)) string {
	return path.Ext(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name())[1:]
}

const patchModeTest = "TestInPatchMode"

// modeFlags are passed to each controller and check of a test. SERVER_SIDE_APPLY sets that flag for all.
func modeFlags(t *testing.T) []string {
	mode := os.Getenv("SERVER_SIDE_APPLY")
	if strings.HasPrefix(t.Name(), patchModeTest+"/") {
		mode = "false"
	}
	if mode == "" {
		return nil
	}
	return []string{"--server-side-apply=" + mode}
}
