package rotation

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestWhoStillUsesACA(t *testing.T) {
	retired := time.Unix(1000, 0)
	now := retired.Add(time.Hour)
	needs := func(users ...string) map[string]sets.Set[string] {
		return map[string]sets.Set[string]{"": sets.New(users...)}
	}
	for name, test := range map[string]struct {
		before, after []string
		use           Use
		at            time.Time
	}{
		"it has moved":                    {[]string{"a"}, nil, Use{Answered: sets.New("a")}, retired},
		"it missed a probe":               {[]string{"a"}, []string{"a"}, Use{Silent: sets.New("a")}, retired},
		"the Secret still needs it":       {[]string{"Secret"}, []string{"Secret"}, Use{Users: needs("Secret"), Indirect: true}, retired},
		"the Secret is renewed":           {[]string{"Secret"}, nil, Use{Indirect: true}, now},
		"the same, beside another user":   {[]string{"Secret", "b"}, []string{"b"}, Use{Users: needs("b"), Answered: sets.New("b"), Indirect: true}, now},
		"the Secret was not read":         {[]string{"Secret"}, []string{"Secret"}, Use{Indirect: true, Unread: true}, retired},
		"the server answers in its place": {[]string{"Secret"}, []string{"a"}, Use{Users: needs("a"), Answered: sets.New("a")}, retired},
	} {
		got := test.use.Apply(Retired{At: retired, UsedBy: test.before}, now)
		NewWithT(t).Expect(got).To(And(HaveField("UsedBy", test.after), HaveField("At", test.at)), name)
	}
}

func TestASilentServerPastTheListKeepsItsCA(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	listed := sets.New(strings.Split("abcdefgh", "")...)
	ca := (&Use{Users: map[string]sets.Set[string]{"": listed.Clone().Insert("ninth")}}).Apply(Retired{}, now)
	g.Expect(ca.UsedBy).To(Equal(sets.List(listed)))

	ca = (&Use{Answered: listed, Silent: sets.New("ninth")}).Apply(ca, now)
	g.Expect(ca.UsedBy).To(ConsistOf("ninth"))
	g.Expect((&Use{Answered: listed.Insert("ninth")}).Apply(ca, now).UsedBy).To(BeEmpty())
}
