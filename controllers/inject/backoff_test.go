package inject

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestTheBackoffDoublesUpToTheLimitOfItsKind(t *testing.T) {
	g, b := NewWithT(t), Backoff{Min: time.Second, Max: 30 * time.Second, MaxRefused: time.Hour}
	refused, outage := apierrors.NewBadRequest("no"), apierrors.NewServiceUnavailable("later")
	g.Expect(b.delay(outage, 0)).To(Equal(time.Second))
	g.Expect(b.delay(outage, 3)).To(Equal(8 * time.Second))
	g.Expect(b.delay(outage, 1000)).To(Equal(b.Max))
	g.Expect(b.delay(refused, 1000)).To(Equal(b.MaxRefused))
}
