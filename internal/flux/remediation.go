package flux

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cagraft.dev/cagraft/internal/ownership"
)

// deletes returns the field for which the deployer answers a rejection by deleting CRDs, if any.
func (d Deployer) deletes() string {
	switch {
	case d.Kind == ownership.HelmRelease:
		return d.uninstalls()
	case d.flag("spec", "force"):
		return "force"
	}
	return ""
}

// uninstalls returns the field for which a HelmRelease would answer a rejection by uninstalling, if any.
func (d Deployer) uninstalls() string {
	switch {
	case d.remediates("upgrade") && d.text("spec", "upgrade", "remediation", "strategy") == "uninstall":
		return "upgrade.remediation"
	// A failed install is always uninstalled, with the CRDs that it has taken over.
	case d.remediates("install") && !d.installed():
		return "install.remediation"
	}
	return ""
}

// remediates reports whether the first failure of an action is remediated. Retries below 0 have no end.
func (d Deployer) remediates(action string) bool {
	if d.text("spec", action, "strategy", "name") == "RetryOnFailure" {
		return false
	}
	retries, _, _ := unstructured.NestedInt64(d.object.Object, "spec", action, "remediation", "retries")
	return retries != 0 || d.flag("spec", action, "remediation", "remediateLastFailure")
}

// installed reports whether its next action is an upgrade.
func (d Deployer) installed() bool {
	history, _, _ := unstructured.NestedSlice(d.object.Object, "status", "history")
	for _, item := range history {
		snapshot, _ := item.(map[string]any)
		switch snapshot["status"] {
		case "deployed", "superseded":
			return true
		case "uninstalled":
			return false
		}
	}
	return false
}
