package inventory

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// Walk visits each target of a kind, and holds only one page at a time.
func Walk(ctx context.Context, c client.Reader, kind *target.Kind, selector labels.Selector, visit func(*target.Target)) error {
	options := &client.ListOptions{Limit: targetPageSize, LabelSelector: selector}
	for {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(kind.GVK())
		if err := c.List(ctx, page, options); err != nil {
			return err
		}
		for i := range page.Items {
			t, err := target.From(&page.Items[i])
			if err != nil {
				return err
			}
			visit(t)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return nil
		}
	}
}
