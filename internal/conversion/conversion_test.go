package conversion

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
)

const crdName = "widgets.example.com"

var losses = []storage.Loss{{From: "v1", To: "v2", Fields: "spec.size"}}

// crdWith returns a CRD of the Kustomization flux-system/apps. Flux recreates it by force, which is known without a client.
func crdWith(versions storage.Versions) *target.Target {
	return &target.Target{Kind: target.CRD, Versions: versions, ObjectMeta: metav1.ObjectMeta{Name: crdName, Labels: map[string]string{
		"kustomize.toolkit.fluxcd.io/namespace": "flux-system",
		"kustomize.toolkit.fluxcd.io/name":      "apps",
		"kustomize.toolkit.fluxcd.io/force":     "enabled",
	}}}
}

func TestAssess(t *testing.T) {
	const (
		stored  = "objects may still be stored as v1"
		lost    = "loses spec.size when it is read as v2"
		migrate = "--migrate-storage=example.com"
	)
	lossless := storage.Versions{Storage: "v2", Old: []string{"v1"}}
	converted, dropped := lossless, lossless
	converted.Converts, converted.Losses = true, losses
	dropped.Losses = losses

	for name, test := range map[string]struct {
		versions storage.Versions
		forced   bool
		// wantRemarks has a part of each remark.
		wantRemarks  []string
		wantDataLoss bool
	}{
		"the old version loses nothing": {lossless, false, []string{stored, migrate}, false},
		"the webhook still converts":    {converted, false, []string{lost, migrate}, false},
		"the webhook was dropped":       {dropped, false, []string{lost, "revert it"}, true},
		"Flux would recreate the CRD":   {lossless, true, []string{stored, "recreates the CRD by force", migrate}, true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			crd := crdWith(test.versions)
			if !test.forced {
				crd.Labels = nil
			}
			finding := Assess(t.Context(), &flux.Risks{}, crd, false)

			g.Expect(finding.Remarks).To(HaveLen(len(test.wantRemarks)))
			for i, part := range test.wantRemarks {
				g.Expect(finding.Remarks[i]).To(ContainSubstring(part))
			}
			prefix, risk := "CustomResourceDefinition/"+crdName+": ", flux.Risk{}
			if test.wantDataLoss {
				prefix, risk = "DATA LOSS: "+prefix, flux.Risk{Level: flux.DataLoss, CRDs: []string{crdName}}
			}
			g.Expect(finding.Level).To(Equal(risk.Level))
			g.Expect(finding.CRDs).To(Equal(risk.CRDs))
			g.Expect(finding.Describe(crd.Ref())).To(HavePrefix(prefix))
		})
	}
}

// The manager is nil, so a dry run would panic. The cases that need a dry run are tested on a cluster.
func TestACRDWithNothingToLoseNeedsNoDryRun(t *testing.T) {
	for name, versions := range map[string]storage.Versions{
		"no version loses fields":            {Storage: "v2", Old: []string{"v1"}, Converts: true},
		"the conversion is already gone":     {Storage: "v2", Old: []string{"v1"}, Losses: losses},
		"the manifest accepts the loss":      {Storage: "v2", Old: []string{"v1"}, Converts: true, Losses: losses, AllowsLossyDrop: true},
		"only an older version loses fields": {Storage: "v2", Converts: true, Losses: []storage.Loss{{From: "v2", To: "v1"}}},
	} {
		t.Run(name, func(t *testing.T) {
			g, crd := NewWithT(t), crdWith(versions)
			g.Expect(Unprotected(t.Context(), nil, crd)).To(BeFalse())
			g.Expect(KeepsClaims(t.Context(), nil, nil, crd)).To(BeFalse())
			g.Expect(FirstUnprotected(t.Context(), nil, []*target.Target{crd}, crd.Origin())).To(BeNil())
		})
	}
}

func TestAControllerThatMigratesDoesNotAskForItsOwnFlag(t *testing.T) {
	g, crd := NewWithT(t), &target.Target{Kind: target.CRD, Versions: storage.Versions{Storage: "v2", Old: []string{"v1"}}}
	describe := func() string { return Assess(t.Context(), &flux.Risks{}, crd, true).Describe(crd.Ref()) }
	g.Expect(describe()).To(And(ContainSubstring("migrates these objects by itself"), Not(ContainSubstring("give the controller"))))

	crd.Versions.Losses = []storage.Loss{{From: "v1", To: "v2"}}
	g.Expect(describe()).To(ContainSubstring("revert it"), "a migration would make the loss final")
}
