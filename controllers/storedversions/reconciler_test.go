package storedversions

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/storage"
)

func TestRecord(t *testing.T) {
	const (
		lossless = "service=team/hook"
		refusing = lossless + " lossy=v1:v2"
		allowing = refusing + " refuse=false"
	)
	old, losses := []string{"v1"}, []storage.Loss{{From: "v1", To: "v2"}}
	lossy := func(annotation string) storage.Versions {
		return storage.Versions{Storage: "v2", Old: old, Converts: true, Losses: losses, Record: storage.ParseRecord(annotation)}
	}
	for name, test := range map[string]struct {
		versions storage.Versions
		// remembered is the annotation that this process wrote last.
		remembered    string
		risk          flux.Level
		want          string
		readsDeployer bool
	}{
		"all objects are migrated":          {versions: storage.Versions{Storage: "v2", Converts: true}, remembered: refusing},
		"the old version loses nothing":     {versions: storage.Versions{Storage: "v2", Old: old, Converts: true}, remembered: refusing, want: lossless},
		"a newer version would lose fields": {versions: storage.Versions{Storage: "v1", Converts: true, Losses: losses}, want: refusing, readsDeployer: true},

		"a refusal is safe":                   {versions: lossy(allowing), want: refusing, readsDeployer: true},
		"a refusal would delete the CRD":      {versions: lossy(refusing), risk: flux.DataLoss, want: allowing, readsDeployer: true},
		"the deployer was never readable":     {versions: lossy(""), risk: flux.UnknownRisk, want: allowing, readsDeployer: true},
		"an unreadable deployer was safe":     {versions: lossy(refusing), risk: flux.UnknownRisk, want: refusing, readsDeployer: true},
		"an unreadable deployer was not safe": {versions: lossy(allowing), risk: flux.UnknownRisk, want: allowing, readsDeployer: true},

		"the conversion is gone": {
			versions: storage.Versions{Storage: "v2", Old: old, Losses: losses, Record: storage.ParseRecord(allowing)}, want: refusing,
		},
		"the conversion and the annotation are gone": {versions: storage.Versions{Storage: "v2", Old: old}, remembered: refusing, want: refusing},
		"the remembered version is no longer stored": {versions: storage.Versions{Storage: "v2"}, remembered: refusing},
		"the storage version has changed since":      {versions: storage.Versions{Storage: "v3", Old: old}, remembered: refusing, want: lossless},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			known := tracked{service: types.NamespacedName{Namespace: "team", Name: "hook"}, record: storage.ParseRecord(test.remembered)}
			reads := false
			got := record(test.versions, known, func() flux.Level {
				reads = true
				return test.risk
			})
			g.Expect(got.String()).To(Equal(test.want))
			g.Expect(reads).To(Equal(test.readsDeployer))
		})
	}
}
