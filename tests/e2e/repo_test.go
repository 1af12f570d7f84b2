//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/tests/kit"
)

// repo is a source and the Kustomization or HelmRelease that deploys it. It
// stands in for source-controller by serving the artifact itself.
type repo struct {
	s    *kit.Scenario
	name string
	// source and deployer are manifests down to their spec, and base the spec of the latter.
	source, deployer string
	base             []string
	server           *httptest.Server
	// artifacts holds each tarball under its URL path.
	artifacts sync.Map
	revision  string
	charts    int
}

// newRepo's lines are further fields of the Kustomization's spec. Its interval
// is long, so that each reconciliation has a cause in the test.
func newRepo(s *kit.Scenario, name string, lines ...string) *repo {
	r := serve(s, name, "GitRepository", "kustomize.toolkit.fluxcd.io/v1", ownership.Kustomization)
	r.base = []string{"interval: 1h", "prune: true", "sourceRef: {kind: GitRepository, name: " + name + "}"}
	s.Deploy(r.source + "spec: {interval: 1h, url: " + r.server.URL + "}")
	r.configure(lines...)
	return r
}

// newRelease is newRepo for a HelmRelease.
func newRelease(s *kit.Scenario, lines ...string) *repo {
	r := serve(s, "widgets", "HelmChart", "helm.toolkit.fluxcd.io/v2", ownership.HelmRelease)
	r.base = []string{"interval: 1h", "chartRef: {kind: HelmChart, name: widgets}"}
	s.Deploy(r.source + "spec: {interval: 1h, chart: widgets, sourceRef: {kind: HelmRepository, name: none}}")
	r.configure(lines...)
	return r
}

func serve(s *kit.Scenario, name, sourceKind, apiVersion, kind string) *repo {
	header := func(apiVersion, kind string) string {
		return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\n", apiVersion, kind, name, s.Namespace)
	}
	r := &repo{s: s, name: name, source: header("source.toolkit.fluxcd.io/v1", sourceKind), deployer: header(apiVersion, kind)}
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		stored, _ := r.artifacts.Load(request.URL.Path)
		tarball, _ := stored.([]byte)
		_, _ = w.Write(tarball) // the controller checks the digest
	}))
	s.T.Cleanup(func() {
		if s.T.Failed() {
			s.T.Log(name, r.ready())
		}
		s.Expect(s.Cluster.Patch(s.Ctx, r.object(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"suspend":true}}`)))).To(Succeed())
		r.server.Close()
	})
	return r
}

func (r *repo) manifest(lines ...string) string {
	return r.deployer + "spec:\n  " + strings.ReplaceAll(strings.Join(slices.Concat(r.base, lines), "\n"), "\n", "\n  ")
}

func (r *repo) configure(lines ...string) { r.s.DeployAs("admin", r.manifest(lines...)) }

func file(content string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(content), Mode: 0o644} }

// push commits the manifests.
func (r *repo) push(manifests ...string) *repo {
	return r.pushFS(fstest.MapFS{"manifests.yaml": file(kit.Docs(manifests...))})
}

func (r *repo) pushFS(files fs.FS) *repo {
	return r.announce(files, func(digest string) string { return "main@sha1:" + digest[:40] })
}

// publish releases the next version of the chart.
func (r *repo) publish(templates ...string) *repo { return r.publishWithCRDs("", templates...) }

func (r *repo) publishWithCRDs(crds string, templates ...string) *repo {
	r.charts++
	version := fmt.Sprint("1.0.", r.charts)
	files := fstest.MapFS{
		"widgets/Chart.yaml":         file("apiVersion: v2\nname: widgets\nversion: " + version),
		"widgets/templates/all.yaml": file(kit.Docs(templates...)),
	}
	if crds != "" {
		files["widgets/crds/all.yaml"] = file(crds)
	}
	return r.announce(files, func(string) string { return version })
}

func (r *repo) announce(files fs.FS, revision func(digest string) string) *repo {
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	r.s.Expect(errors.Join(archive.AddFS(files), archive.Close(), zipped.Close())).To(Succeed())
	return r.announceTarball(tarball.Bytes(), revision)
}

func (r *repo) announceTarball(tarball []byte, revision func(digest string) string) *repo {
	digest := fmt.Sprintf("%x", sha256.Sum256(tarball))
	r.artifacts.Store("/"+digest, tarball)

	r.revision = revision(digest)
	status := fmt.Appendf(nil, `{"status":{"observedGeneration":1,"artifact":{"path":%q,"url":%q,"digest":%q,"revision":%q,"lastUpdateTime":%q}}}`,
		digest, r.server.URL+"/"+digest, "sha256:"+digest, r.revision, time.Now().UTC().Format(time.RFC3339))
	r.s.Expect(r.s.Cluster.Status().Patch(r.s.Ctx, r.s.Parse(r.source)[0], client.RawPatch(types.MergePatchType, status))).To(Succeed())
	return r
}

func (r *repo) object() *unstructured.Unstructured {
	u := r.s.Parse(r.deployer)[0]
	r.s.Expect(r.s.Cluster.Get(r.s.Ctx, client.ObjectKeyFromObject(u), u)).To(Succeed())
	return u
}

func (r *repo) status(field string) string {
	value, _, _ := unstructured.NestedString(r.object().Object, "status", field)
	return value
}

func (r *repo) ready() string { return r.condition(meta.ReadyCondition) }

// condition returns one as "Status Reason: message".
func (r *repo) condition(conditionType string) string {
	u := r.object()
	c := conditions.Get(conditions.UnstructuredGetter(u), conditionType)
	if c == nil || c.ObservedGeneration != u.GetGeneration() {
		return ""
	}
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

// awaitReady waits until the last commit is applied and healthy.
func (r *repo) awaitReady() *repo {
	r.s.T.Helper()
	r.s.Eventually(r.ready).WithTimeout(time.Minute).Should(And(HavePrefix("True"), HaveSuffix(r.revision)))
	return r
}

func (r *repo) awaitFailure(texts ...string) {
	r.s.T.Helper()
	matchers := []OmegaMatcher{HavePrefix("False")}
	for _, text := range texts {
		matchers = append(matchers, ContainSubstring(text))
	}
	r.s.Eventually(r.ready).WithTimeout(time.Minute).Should(And(matchers...))
}

// reconcile is 'flux reconcile'.
func (r *repo) reconcile() *repo {
	r.s.T.Helper()
	token := time.Now().Format(time.RFC3339Nano)
	r.s.Expect(r.s.Cluster.Patch(r.s.Ctx, r.object(), kit.Annotation(meta.ReconcileRequestAnnotation, token))).To(Succeed())
	r.s.Eventually(r.status).WithArguments("lastHandledReconcileAt").Should(Equal(token))
	return r
}
