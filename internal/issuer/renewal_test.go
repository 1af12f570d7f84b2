package issuer

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
)

const day = 24 * time.Hour

// life follows one Secret by a clock of its own.
type life struct {
	*WithT

	secret corev1.Secret
	want   Request
	now    time.Time
	next   time.Time
}

func newLife(t *testing.T) *life {
	t.Helper()
	l := &life{WithT: NewWithT(t), now: time.Now().Truncate(time.Second)}
	l.want = NewRequest(&v1alpha1.SelfSignedSource{Duration: metav1.Duration{Duration: 120 * day}, DNSNames: []string{"b", "a"}}, []string{"a"})
	l.secret.Labels = map[string]string{ManagedByLabel: ManagedBy}
	l.secret.Annotations = map[string]string{OwnerAnnotation: "main"}
	l.Expect(l.step(Progress{})).To(Equal(Issued))
	return l
}

func (l *life) contents() Contents {
	c, err := Read(&l.secret, "main", v1alpha1.SecretKeys{}, l.now)
	l.Expect(err).NotTo(HaveOccurred())
	return c
}

func (l *life) step(progress Progress) Step {
	c := l.contents()
	step, next, err := c.Advance(l.want, progress, l.now)
	l.Expect(err).NotTo(HaveOccurred())
	c.WriteTo(&l.secret, "main")
	l.next = next
	return step
}

func (l *life) waits(progress Progress, d time.Duration) {
	l.Expect(l.step(progress)).To(Equal(Wait))
	l.Expect(l.next.Sub(l.now)).To(Equal(d))
	l.now = l.next
}

func TestARenewalWaitsForTheInjection(t *testing.T) {
	l := newLife(t)
	l.Expect(l.contents().Names()).To(Equal([]string{"a", "b"}))
	first := l.secret.Data["tls.crt"]
	l.waits(Progress{}, 80*day)

	l.Expect(l.step(Progress{})).To(Equal(Staged))
	l.Expect(strings.Count(string(l.contents().CAs()), "BEGIN CERTIFICATE")).To(Equal(2))
	injected := Progress{Began: l.now, Done: l.now}
	l.waits(injected, settleTime)
	l.Expect(l.secret.Data["tls.crt"]).To(Equal(first))

	l.Expect(l.step(injected)).To(Equal(Switched))
	l.Expect(l.secret.Data["tls.crt"]).NotTo(Equal(first))
	l.Expect(slices.Sorted(maps.Keys(l.secret.Data))).To(Equal([]string{"ca.crt", "tls.crt", "tls.key"}))
}

func TestAnUnwritableTargetDoesNotLetTheCertificateExpire(t *testing.T) {
	l := newLife(t)
	l.waits(Progress{}, 80*day)
	l.Expect(l.step(Progress{})).To(Equal(Staged))
	l.waits(Progress{Began: l.now}, 30*day)
	restarted := Progress{Began: l.now}
	l.waits(restarted, leastEffort)
	l.Expect(l.step(restarted)).To(Equal(Forced))
}

func TestDamageDuringARenewalBringsTheNextPairForward(t *testing.T) {
	l := newLife(t)
	l.waits(Progress{}, 80*day)
	l.Expect(l.step(Progress{})).To(Equal(Staged))
	staged := l.secret.Data["next-tls.crt"]
	delete(l.secret.Data, "tls.key")
	l.Expect(l.step(Progress{})).To(Equal(Issued))
	l.Expect(l.secret.Data["tls.crt"]).To(Equal(staged))
}

func TestAChangeOfMindDropsTheNextPair(t *testing.T) {
	l := newLife(t)
	original := l.want
	l.want.Names = []string{"c"}
	l.Expect(l.step(Progress{})).To(Equal(Staged))
	l.want.Lifetime = day
	l.waits(Progress{}, stagedFor)
	l.Expect(l.step(Progress{})).To(Equal(Staged))
	l.want = original
	l.waits(Progress{}, stagedFor)
	l.Expect(l.step(Progress{})).To(Equal(Unstaged))
}

func TestDamageIsNoticed(t *testing.T) {
	other := newLife(t).secret.Data
	for name, damage := range map[string]func(*life){
		"another key":  func(l *life) { l.secret.Data["tls.key"] = other["tls.key"] },
		"another CA":   func(l *life) { l.secret.Data["ca.crt"] = other["ca.crt"] },
		"a further CA": func(l *life) { l.secret.Data["ca.crt"] = slices.Concat(l.secret.Data["ca.crt"], other["ca.crt"]) },
		"cut":          func(l *life) { l.secret.Data["tls.crt"] = l.secret.Data["tls.crt"][:99] },
		"expired":      func(l *life) { l.now = l.now.Add(121 * day) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLife(t)
			damage(l)
			l.Expect(l.contents().CAs()).To(BeEmpty())
			l.Expect(l.step(Progress{})).To(Equal(Issued))
			l.Expect(l.contents().CAs()).NotTo(BeEmpty())
		})
	}
}
