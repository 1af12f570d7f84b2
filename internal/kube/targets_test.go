package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"cagraft.dev/cagraft/internal/target"
)

// watchOf returns all events of a watch on a server that answers in that way.
func watchOf(t *testing.T, answer http.HandlerFunc) (events []watch.Event, err error) {
	server := httptest.NewServer(answer)
	defer server.Close()
	c, err := NewRESTClient(&rest.Config{Host: server.URL})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	w, err := watchTargets(t.Context(), c, target.CRD, metav1.ListOptions{ResourceVersion: "7", AllowWatchBookmarks: true})
	if err != nil {
		return nil, err
	}
	for event := range w.ResultChan() {
		events = append(events, event)
	}
	return events, nil
}

func TestAWatchPassesOnEachKindOfEventUntilItIsCut(t *testing.T) {
	g := NewWithT(t)
	var asked string
	events, err := watchOf(t, func(w http.ResponseWriter, r *http.Request) {
		asked = r.URL.String()
		_, _ = io.WriteString(w, `{"type": "ADDED", "object": {"metadata": {"generation": 3}}}
			{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "8"}}}
			{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}
			{"type": "MODIFIED", "obj`)
	})

	g.Expect(events, err).To(HaveExactElements(HaveField("Type", watch.Added), HaveField("Type", watch.Bookmark), HaveField("Type", watch.Error)))
	g.Expect(asked).To(Equal("/apis/apiextensions.k8s.io/v1/customresourcedefinitions?allowWatchBookmarks=true&resourceVersion=7&watch=true"))
	g.Expect(events[0].Object).To(WithTransform((*unstructured.Unstructured).GetGeneration, BeEquivalentTo(3)))
	g.Expect(events[1].Object).To(WithTransform((*unstructured.Unstructured).GetResourceVersion, Equal("8")))
	g.Expect(apierrors.FromObject(events[2].Object)).To(Satisfy(apierrors.IsResourceExpired))
}

func TestARefusedWatchIsAnError(t *testing.T) {
	NewWithT(t).Expect(watchOf(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })).Error().To(Satisfy(apierrors.IsForbidden))
}

func TestAWatchIsRetriedAfterABrokenConnection(t *testing.T) {
	var tried atomic.Bool
	events, err := watchOf(t, func(w http.ResponseWriter, _ *http.Request) {
		if !tried.Swap(true) {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, `{"type": "ADDED", "object": {}}`)
	})
	NewWithT(t).Expect(events, err).To(HaveExactElements(HaveField("Type", watch.Added)))
}
