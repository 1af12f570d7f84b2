package issuer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
)

const (
	// OwnerAnnotation names the CAInjection that a Secret was issued for. A name
	// and not an owner reference, so that the Secret outlives it.
	OwnerAnnotation  = "cagraft.dev/issued-for"
	stagedAnnotation = "cagraft.dev/staged-at"

	// stagedPrefix is on the keys of the next pair. It waits in the Secret, so
	// that a restart or another replica goes on with the same one.
	stagedPrefix = "next-"
)

// Contents is what a Secret holds that is whole and valid.
type Contents struct {
	serving, staged *pair
	stagedAt        time.Time
}

// Read inspects the Secret of the CAInjection named owner. It fails if the
// Secret is someone else's.
func Read(secret *corev1.Secret, owner string, now time.Time) (Contents, error) {
	switch actual := secret.Annotations[OwnerAnnotation]; actual {
	case owner:
	case "":
		return Contents{}, fmt.Errorf("cagraft did not make Secret %s and will not overwrite it; delete it, or choose another secretName", secret.Name)
	default:
		return Contents{}, fmt.Errorf("cagraft issued Secret %s for CAInjection %s; choose another secretName, or set its annotation %s to %s",
			secret.Name, actual, OwnerAnnotation, owner)
	}
	read := func(prefix string) *pair {
		return parsePair(secret.Data[prefix+corev1.TLSCertKey], secret.Data[prefix+corev1.TLSPrivateKeyKey], secret.Data[prefix+v1alpha1.DefaultKey], now)
	}
	c := Contents{serving: read("")}
	if at, err := time.Parse(time.RFC3339, secret.Annotations[stagedAnnotation]); err == nil {
		c.staged, c.stagedAt = read(stagedPrefix), at
	}
	return c, nil
}

// CAs returns the PEM that the slots are to trust. It is empty if there is no
// serving certificate.
func (c Contents) CAs() []byte {
	if c.serving == nil {
		return nil
	}
	return slices.Concat(c.serving.ca, []byte("\n"), c.stagedCA())
}

func (c Contents) stagedCA() []byte {
	if c.staged == nil {
		return nil
	}
	return c.staged.ca
}

// NextCA returns the fingerprint of the CA that waits to be injected, if any.
func (c Contents) NextCA() string {
	if next, _ := bundle.Trusted(string(c.stagedCA())); !next.Empty() {
		return next.Certificates()[0].Fingerprint
	}
	return ""
}

// Names returns those of the serving certificate.
func (c Contents) Names() []string {
	if c.serving == nil {
		return nil
	}
	return c.serving.leaf.DNSNames
}

// WriteTo puts the contents into a Secret, and leaves what else that has.
func (c Contents) WriteTo(secret *corev1.Secret, owner string) {
	secret.Type = cmp.Or(secret.Type, corev1.SecretTypeTLS)
	metav1.SetMetaDataLabel(&secret.ObjectMeta, "app.kubernetes.io/managed-by", "cagraft")
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, OwnerAnnotation, owner)
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for prefix, p := range map[string]*pair{"": c.serving, stagedPrefix: c.staged} {
		keys := []string{prefix + corev1.TLSCertKey, prefix + corev1.TLSPrivateKeyKey, prefix + v1alpha1.DefaultKey}
		for _, key := range keys {
			delete(secret.Data, key)
		}
		if p != nil {
			secret.Data[keys[0]], secret.Data[keys[1]], secret.Data[keys[2]] = p.cert, p.key, p.ca
		}
	}
	delete(secret.Annotations, stagedAnnotation)
	if c.staged != nil {
		secret.Annotations[stagedAnnotation] = c.stagedAt.UTC().Format(time.RFC3339)
	}
}
