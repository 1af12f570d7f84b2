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

	"cagraft.dev/cagraft/tests/kit"
)

// repo is a GitRepository and its Kustomization. It stands in for
// source-controller by serving the artifact itself.
type repo struct {
	s      *kit.Scenario
	name   string
	server *httptest.Server
	// artifacts holds each tarball under its URL path.
	artifacts sync.Map
	revision  string
}

// newRepo's lines are further fields of the Kustomization's spec. Its interval
// is long, so that each reconciliation has a cause in the test.
func newRepo(s *kit.Scenario, name string, lines ...string) *repo {
	r := &repo{s: s, name: name}
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		stored, _ := r.artifacts.Load(request.URL.Path)
		tarball, _ := stored.([]byte)
		_, _ = w.Write(tarball) // the controller checks the digest
	}))
	s.Deploy(r.header("source", "GitRepository") + "spec: {interval: 1h, url: " + r.server.URL + "}")
	r.configure(lines...)
	s.T.Cleanup(func() {
		if s.T.Failed() {
			s.T.Log(name, r.ready())
		}
		s.Expect(s.Cluster.Patch(s.Ctx, r.object(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"suspend":true}}`)))).To(Succeed())
		r.server.Close()
	})
	return r
}

func (r *repo) header(group, kind string) string {
	return fmt.Sprintf("apiVersion: %s.toolkit.fluxcd.io/v1\nkind: %s\nmetadata: {name: %s, namespace: %s}\n", group, kind, r.name, r.s.Namespace)
}

func (r *repo) configure(lines ...string) {
	spec := append([]string{"interval: 1h", "prune: true", "sourceRef: {kind: GitRepository, name: " + r.name + "}"}, lines...)
	r.s.DeployAs("admin", r.header("kustomize", "Kustomization")+"spec:\n  "+strings.ReplaceAll(strings.Join(spec, "\n"), "\n", "\n  "))
}

// push commits the manifests.
func (r *repo) push(manifests ...string) *repo {
	return r.pushFS(fstest.MapFS{"manifests.yaml": {Data: []byte(kit.Docs(manifests...)), Mode: 0o644}})
}

func (r *repo) pushFS(files fs.FS) *repo {
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	r.s.Expect(errors.Join(archive.AddFS(files), archive.Close(), zipped.Close())).To(Succeed())
	digest := fmt.Sprintf("%x", sha256.Sum256(tarball.Bytes()))
	r.artifacts.Store("/"+digest, tarball.Bytes())

	r.revision = "main@sha1:" + digest[:40]
	status := fmt.Appendf(nil, `{"status":{"artifact":{"path":%q,"url":%q,"digest":%q,"revision":%q,"lastUpdateTime":%q}}}`,
		digest, r.server.URL+"/"+digest, "sha256:"+digest, r.revision, time.Now().UTC().Format(time.RFC3339))
	r.s.Expect(r.s.Cluster.Status().Patch(r.s.Ctx, r.s.Parse(r.header("source", "GitRepository"))[0], client.RawPatch(types.MergePatchType, status))).To(Succeed())
	return r
}

func (r *repo) object() *unstructured.Unstructured {
	u := r.s.Parse(r.header("kustomize", "Kustomization"))[0]
	r.s.Expect(r.s.Cluster.Get(r.s.Ctx, client.ObjectKeyFromObject(u), u)).To(Succeed())
	return u
}

func (r *repo) status(field string) string {
	value, _, _ := unstructured.NestedString(r.object().Object, "status", field)
	return value
}

// ready returns the Ready condition as "Status Reason: message".
func (r *repo) ready() string {
	u := r.object()
	c := conditions.Get(conditions.UnstructuredGetter(u), meta.ReadyCondition)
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
