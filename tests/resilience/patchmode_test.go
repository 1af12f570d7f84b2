//go:build long

package resilience

import (
	"testing"

	"cagraft.dev/cagraft/tests/kit"
)

// The other tests do not depend on how a value is written.
func TestInPatchMode(t *testing.T) {
	t.Parallel()
	kit.InPatchMode(t,
		TestASignalBetweenWriteAndRelease,
		TestFaultsOfTheAPIServer,
		TestAWriteWhoseReplyNeverComesIsReleased,
		TestSelfSigned,
		TestThreeReplicasWithoutALeader,
		TestAReplicaWithAStaleCacheLeavesTheNewerBundle,
	)
}
