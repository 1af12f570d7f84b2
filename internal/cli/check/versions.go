package check

import (
	"context"
	"slices"

	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// settleVersions reports the CRDs that have an old stored version.
func (r *run) settleVersions(ctx context.Context) {
	var harmless []string
	for _, crd := range r.crds {
		if len(crd.Versions.Old) == 0 || r.stuckOnVersions.Has(crd.Name) {
			continue
		}
		assessed := conversion.Assess(ctx, &r.risks, crd, false)
		switch {
		case assessed.Level == flux.DataLoss, len(crd.Versions.Lossy()) > 0, crd.Versions.Obsolete():
			r.report.Findings = append(r.report.Findings, oldVersionFinding(crd, Warning, assessed))
		case assessed.Level == flux.UnknownRisk:
			r.note("%s", assessed.Message)
			fallthrough
		default:
			harmless = append(harmless, crd.Name)
		}
	}
	if len(harmless) > 0 {
		r.note("%s: %s may still have objects in an old version, and a commit cannot remove that version until 'cagraft check --fix --migrate-storage' has run: %s",
			OldStoredVersion, text.Count(len(harmless), "CRD"), text.List(harmless))
	}
}

func oldVersionFinding(crd *target.Target, state State, assessed conversion.Finding) Finding {
	var remarks []remark
	for _, sentence := range assessed.Remarks {
		remarks = append(remarks, remark{text: sentence})
	}
	f := finding(crd, target.Slot{}, state, OldStoredVersion, remarks...)
	if assessed.Level == flux.DataLoss {
		f.DataLoss, remarks[0].text = true, "DATA LOSS: "+remarks[0].text
		f.say(remarks)
	}
	return f
}

// reportStuckOnVersions reports a rejection that an old stored version still explains.
func (r *run) reportStuckOnVersions(ctx context.Context, crd *target.Target, rejection target.Rejection) (stuck bool) {
	var assessed conversion.Finding
	switch {
	case rejection.Version == "":
		return false
	case rejection.Version == crd.Versions.Storage:
		assessed = conversion.Finding{Remarks: []string{"the deployer's upgrade is rejected", skippedReleaseRemedy(crd)}}
	case slices.Contains(crd.Versions.Old, rejection.Version):
		assessed = conversion.Assess(ctx, &r.risks, crd, false)
		assessed.Remarks[0] = "the deployer's upgrade is rejected, since " + assessed.Remarks[0]
	default:
		return false
	}
	r.stuckOnVersions.Insert(crd.Name)
	r.report.Findings = append(r.report.Findings, oldVersionFinding(crd, Blocks, assessed))
	return true
}

func skippedReleaseRemedy(crd *target.Target) string {
	return "The objects are stored as " + crd.Versions.Storage + ", so first deploy a release that stores the new version and still converts the old version. " +
		"Then migrate the objects with --migrate-storage, and deploy this release"
}

// settleFailedApplies reports the deployers that fail on managedFields which name a removed version.
// They deploy the objects and not the CRD, so no label of a target leads to them.
func (r *run) settleFailedApplies(ctx context.Context) {
	if len(r.crds) == 0 {
		return
	}
	err := flux.Each(ctx, r.Client, func(deployer flux.Deployer) {
		for _, crd := range r.crds {
			version := deployer.RemovedVersion(crd)
			if version == "" {
				continue
			}
			state, remedy := Blocks, storage.MigrationRemedy(crd.Name)
			if r.migrated.Has(crd.Name) && r.wake(ctx, deployer) {
				state, remedy = Fixed, "Repaired the managedFields, and asked the deployer to try again"
			}
			f := finding(crd, target.Slot{}, state, OldStoredVersion,
				remark{text: "applies fail, since the managedFields of its objects still name the removed version " + version}, remark{text: remedy})
			f.DeployedBy = deployer.String()
			r.report.Findings = append(r.report.Findings, f)
		}
	})
	if err != nil {
		r.note("cannot tell whether Flux fails to apply the objects of a CRD: %v", err)
	}
}
