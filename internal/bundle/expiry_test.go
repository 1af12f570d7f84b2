package bundle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestACertificateIsOverdueByTheShareOfItsLife(t *testing.T) {
	const day = 24 * time.Hour
	end := time.Now()
	for life, left := range map[time.Duration]time.Duration{time.Hour: 10 * time.Minute, 7 * day: 28 * time.Hour, 90 * day: 7 * day, 3650 * day: 7 * day} {
		NewWithT(t).Expect(end.Sub(Overdue(end.Add(-life), end, AlertNotice))).To(Equal(left), life.String())
	}
}
