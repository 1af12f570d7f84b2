package check

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/target"
)

func TestTheTableGroupsAndGivesEachRemedyOnce(t *testing.T) {
	r := Report{Checked: 3}
	add := func(kind *target.Kind, name, webhook string, remarks ...remark) {
		f := Finding{State: Blocks, Kind: kind.Name, short: kind.Short, Name: name, Webhook: webhook, Manager: "cainjector", DeployedBy: "HelmRelease apps/widgets"}
		f.say(remarks)
		r.Findings = append(r.Findings, f)
	}
	blocks := remark{text: "its claim on caBundle blocks an upgrade that removes this slot; remove it with --fix"}
	add(target.CRD, "widgets.example.com", "", blocks, remark{"remove the annotation", "kubectl annotate customresourcedefinition widgets.example.com cert-manager.io/inject-ca-from-"})
	for i := range 48 {
		add(target.Validating, "widgets", fmt.Sprint("hook", i), blocks)
	}
	add(target.Mutating, "forged\n  Fixed", "one", blocks)

	var table strings.Builder
	err := output.Print(&table, &r, "table", 70)
	NewWithT(t).Expect(table.String(), err).To(Equal(strings.TrimPrefix(`
HelmRelease apps/widgets, claimed by cainjector
  Blocks     [1,2]  crd/widgets.example.com
  Blocks     [1]    validating/widgets (48 webhooks)
  Blocks     [1]    mutating/forged\n  Fixed (one)

[1] its claim on caBundle blocks an upgrade that removes this slot;
    remove it with --fix.

[2] remove the annotation:
      kubectl annotate customresourcedefinition widgets.example.com \
      cert-manager.io/inject-ca-from-

Checked 3 targets: 50 blocking, 0 fixed, 0 warnings.
`, "\n")))
}
