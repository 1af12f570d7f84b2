package kube

import (
	"context"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"cagraft.dev/cagraft/internal/target"
)

func TestListsArePagedAndShrunk(t *testing.T) {
	g := NewWithT(t)
	var asked []metav1.ListOptions
	lister := &toolscache.ListWatch{ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
		asked = append(asked, options)
		page := &metav1.PartialObjectMetadataList{Items: []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{
			Name: strconv.Itoa(len(asked)), Annotations: map[string]string{"last-applied": "the secret's data"},
		}}}}
		page.ResourceVersion = "7"
		if len(asked) == 1 {
			page.Continue = "more"
		}
		return page, nil
	}}

	list, err := listInPages(lister, 1, CacheOptions(nil, target.BuiltIn, nil).DefaultTransform)(t.Context(), metav1.ListOptions{ResourceVersion: "0", Limit: 500})

	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(asked).To(Equal([]metav1.ListOptions{{Limit: 1}, {Limit: 1, Continue: "more"}}))
	g.Expect(list).To(HaveField("ListMeta.ResourceVersion", "7"))
	g.Expect(meta.ExtractList(list)).To(HaveExactElements(
		&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "1"}},
		&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "2"}}))
}
