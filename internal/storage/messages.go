package storage

import (
	"cmp"
	"fmt"
	"strings"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/text"
)

// Describe says what is stored in old versions, and what that means for the next commit.
func (v Versions) Describe() string {
	if v.LosesFields() {
		return DescribeLosses(v.Lossy()) + ", and this CRD has no conversion webhook. Each such object loses those fields for good at its next write"
	}
	message := "objects may still be stored as " + text.List(v.Old) + ", so the API server rejects a commit that removes such a version"
	if v.NeedsConversion() {
		message += ". Also, " + DescribeLosses(v.Lossy())
	}
	return message
}

// DescribeLosses describes the first loss.
func DescribeLosses(losses []Loss) string {
	first := losses[0]
	return fmt.Sprintf("an object that is stored as %s loses %s when it is read as %s without a conversion webhook", first.From, cmp.Or(first.Fields, "fields"), first.To)
}

// Remedy says how to get rid of the old versions. crd is the CRD's name.
func (v Versions) Remedy(crd string) string {
	if v.LosesFields() && !v.AllowsLossyMigration {
		return "If a commit dropped the conversion, revert it: that still saves each object that has not been written since. " +
			"To accept the loss instead, give the CRD the annotation " + v1alpha1.AllowLossyMigrationAnnotation + `: "true", and migrate its objects`
	}
	return MigrationRemedy(crd)
}

// MigrationRemedy names both ways to migrate the objects of a CRD.
func MigrationRemedy(crd string) string {
	return fmt.Sprintf("Migrate the objects first: give the controller --migrate-storage=%s (storageMigration.groups in the chart), "+
		"or run 'cagraft check --fix --migrate-storage=%[1]s'", GroupOf(crd))
}

// GroupOf returns the API group in the name of a CRD.
func GroupOf(crd string) string {
	_, group, _ := strings.Cut(crd, ".")
	return group
}
