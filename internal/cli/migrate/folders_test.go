package migrate

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
)

func TestAFolderThatWasEditedIsNotOverwritten(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	in := func(namespaces ...string) (all []v1alpha1.CAInjection) {
		for _, namespace := range namespaces {
			all = append(all, v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "ca"}})
		}
		return all
	}
	for range 2 {
		g.Expect(WriteFolders(dir, in("b", "c"))).To(Equal([]string{filepath.Join(dir, "b"), filepath.Join(dir, "c")}))
	}
	edited := filepath.Join(dir, "c", injectionsFile)
	g.Expect(os.WriteFile(edited, []byte("mine"), 0o600)).To(Succeed())
	g.Expect(WriteFolders(dir, in("a", "c"))).Error().To(MatchError(ContainSubstring(edited + " is there already")))
	g.Expect(os.ReadFile(edited)).To(BeEquivalentTo("mine"))
	g.Expect(filepath.Join(dir, "a")).NotTo(BeADirectory())
}
