package guard

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

// platform is the trusted namespace.
const platform = "platform"

func injection(namespace, name string, size int, targets ...v1alpha1.TargetSelector) Injection {
	obj := &v1alpha1.CAInjection{Spec: v1alpha1.DefaultSpec()}
	obj.Namespace, obj.Name = namespace, name
	obj.Spec.Sources = []v1alpha1.Source{{Inline: "read elsewhere"}}
	obj.Spec.Targets = []v1alpha1.TargetSelector{{Service: name}}
	if len(targets) > 0 {
		obj.Spec.Targets = targets
	}
	current, _ := bundle.Trusted(testcert.NewCAOfSize(name, size).PEM())
	return Injection{state.Compile(obj, []string{platform}), &state.Reading{State: rotation.State{}.Next(rotation.Input{Current: current, Now: time.Now()})}}
}

func TestWhoeverWantsMostGoesWithout(t *testing.T) {
	g, modest := NewWithT(t), injection("modest", "only", 1000)
	injections := []Injection{modest}
	for i := range 20 {
		injections = append(injections, injection(platform, fmt.Sprint("app", i), 10_000))
	}
	for _, limit := range []int{4_000, 50_000, 200_000} {
		spec, omitted := TableSpec("here", injections, limit)
		g.Expect(sizeOf(spec)).To(BeNumerically("~", limit-7_000, 7_300), "beside the rule for the dry run")
		g.Expect(omitted.UnsortedList()).To(HaveEach(HaveField("Namespace", platform)))
		entry := spec.Injections[spec.Rules["service modest/only"][0].Injection]
		g.Expect(string(spec.Bundles[entry.Bundle])).To(HavePrefix(modest.Reading.State.Bundle().PEM()))
	}
}

func TestATenantHasASmallFixedShare(t *testing.T) {
	g, large := NewWithT(t), &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{}}
	for i := range 400 {
		large.MatchLabels[fmt.Sprint("example.com/label-", i)] = "value"
	}
	injections := []Injection{injection(platform, "large", 100_000), injection("tenant", "bundle", 100_000)}
	for i := range 3 {
		injections = append(injections, injection("selecting", fmt.Sprint("app", i), 1000, v1alpha1.TargetSelector{LabelSelector: large}))
	}
	spec, omitted := TableSpec("here", injections, MaxTableSize)
	alone, _ := TableSpec("here", injections[:1], MaxTableSize)
	g.Expect(sizeOf(spec) - sizeOf(alone)).To(BeNumerically("<", TenantShare+500))
	g.Expect(omitted.UnsortedList()).To(And(HaveLen(4), Not(ContainElement(HaveField("Namespace", platform)))))
}

func TestTheTableHasOnlyWhatTheGuardCanUse(t *testing.T) {
	g := NewWithT(t)
	var injections []Injection
	for i := range 1200 {
		injections = append(injections, injection(fmt.Sprint("team", i), "app", 600))
	}
	want, _ := TableSpec("here", injections, MaxTableSize)
	for _, kind := range []string{target.ConfigMap.Name, "Extra"} {
		injections = append(injections, injection(platform, strings.ToLower(kind), 1000, v1alpha1.TargetSelector{Kind: kind, Name: "a"}))
	}
	spec, omitted := TableSpec("here", injections, MaxTableSize)
	g.Expect(omitted).To(BeEmpty())
	g.Expect(digest.Of(spec)).To(Equal(digest.Of(want)))
}

func TestACACanBeAppendedToABundleInBase64(t *testing.T) {
	g := NewWithT(t)
	for _, pem := range []string{"a\n", "ab\n", "abc\n"} {
		bundles := map[string][]byte{}
		key := file(bundles, pem)
		joined, err := base64.StdEncoding.DecodeString(base64.StdEncoding.EncodeToString(bundles[key]) + "Y2E=")
		g.Expect(strings.Fields(string(joined)), err).To(Equal([]string{strings.TrimSpace(pem), "ca"}))
		g.Expect(target.Digest(string(bundles[key]))).To(Equal(key))
	}
}
