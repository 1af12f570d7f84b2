package kube

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestARefusedUpdateStopsCountingForAStandby(t *testing.T) {
	g, access := NewWithT(t), &LeaseAccess{memory: time.Minute}
	access.observe(http.MethodPut, http.StatusForbidden, nil)
	access.observe(http.MethodGet, http.StatusOK, nil)
	g.Expect(access.Ready(nil)).To(MatchError(ContainSubstring("may not update")))

	access.refusedAt = access.refusedAt.Add(-2 * time.Minute)
	access.observe(http.MethodGet, http.StatusOK, nil)
	g.Expect(access.Ready(nil)).To(Succeed())
}
