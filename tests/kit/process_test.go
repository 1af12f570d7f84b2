package kit

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestProgramsShareNoTemporaryDirectory(t *testing.T) {
	g, cluster := NewWithT(t), &Cluster{Dir: t.TempDir()}
	tempDir := func() string {
		process, err := cluster.Start("/bin/sh", nil, "-c", `printf %s "$TMPDIR"`)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(process.ExitCode()).To(BeZero())
		return process.Log()
	}

	first, second := tempDir(), tempDir()

	g.Expect([]string{first, second}).To(HaveEach(And(BeADirectory(), HavePrefix(cluster.Dir))))
	g.Expect(first).NotTo(Equal(second))
}
