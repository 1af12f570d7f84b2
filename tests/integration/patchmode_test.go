package integration

import "testing"

// The other tests decide, report or evict alike in both modes.
func TestInPatchMode(t *testing.T) {
	suite.InPatchMode(t,
		TestOnlyTheBundleChanges,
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
