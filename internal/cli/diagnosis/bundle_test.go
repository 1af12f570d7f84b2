package diagnosis

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestBundleProblems(t *testing.T) {
	now, good := time.Now(), testcert.NewCA("good")
	for name, test := range map[string]struct {
		pem  string
		want Problem
	}{
		"good":           {good.PEM(), ""},
		"empty":          {"", MissingBundle},
		"a placeholder":  {"\n", InvalidBundle},
		"with a key":     {good.PEM() + good.KeyPEM(), InvalidBundle},
		"one is expired": {good.PEM() + testcert.NewCAUntil("old", now.Add(-time.Hour)).PEM(), ExpiredBundle},
		"it ends soon":   {testcert.NewCAUntil("old", now.Add(time.Hour)).PEM(), ExpiringBundle},
	} {
		problem, _ := BundleProblem(testtarget.Webhooks(test.pem).Slots[0], now, 24*time.Hour)
		NewWithT(t).Expect(problem).To(Equal(test.want), name)
	}
}
