package migration

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEntriesThatWouldCollideAreJoined(t *testing.T) {
	entry := func(manager, apiVersion, subresource, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: apiVersion, Subresource: subresource, FieldsV1: metav1.NewFieldsV1(fields),
		}
	}
	NewWithT(t).Expect(inVersion([]metav1.ManagedFieldsEntry{
		entry("operator", "a/v1", "", `{"f:a":{}}`), entry("operator", "a/v2", "", `{"f:b":{}}`), entry("operator", "a/v1", "status", `{"f:c":{}}`),
	}, "a/v2")).To(HaveExactElements(entry("operator", "a/v2", "", `{"f:a":{},"f:b":{}}`), entry("operator", "a/v2", "status", `{"f:c":{}}`)))
}
