//go:build long

package integration

import (
	"testing"

	"cagraft.dev/cagraft/tests/kit"
)

// The other tests decide, report or evict alike in both modes.
func TestInPatchMode(t *testing.T) {
	t.Parallel()
	kit.InPatchMode(t,
		TestOnlyTheBundleAndItsMarkChange,
		TestChangesArriveByWatch,
		TestANewWebhookEntryIsInjected,
		TestATargetDeletedBeforeOurWriteIsNotRecreated,
		TestATargetReplacedBeforeOurWriteIsJudgedAgain,
		TestAChangeBeforeOurWriteIsKept,
		TestATargetThatAlwaysChangesStillConverges,
		TestATargetWithoutManagedFieldsGetsNone,
		TestAValueThatAdmissionChangesIsAFailure,
		TestATargetThatWouldBeTooLargeFailsAlone,
		TestTakeOverRemovesOnlyTheClaimOnTheBundle,
		TestOnConflict,
		TestTwoCAInjectionsShareATarget,
		TestAnUnreleasedSlotSurvivesAWriteToAnother,
		TestAPlaceholderInGit,
		TestUpgradesPassWithTheControllerStopped,
		TestAStuckCRDIsFreedWithItsObjectsIntact,
	)
}
