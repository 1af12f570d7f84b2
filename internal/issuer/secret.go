package issuer

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
)

const (
	// OwnerAnnotation names the CAInjection that a Secret was issued for. It is not an owner reference, so that the
	// Secret outlives the CAInjection.
	OwnerAnnotation  = "cagraft.dev/issued-for"
	stagedAnnotation = "cagraft.dev/staged-at"
	// keysAnnotation is there if the keys are not the usual ones, so that they can be changed.
	keysAnnotation = "cagraft.dev/keys"

	// ManagedByLabel has the value ManagedBy on a Secret that cagraft has created.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	// ManagedBy is that value.
	ManagedBy = "cagraft"
)

// Contents is what a Secret holds that is whole and valid.
type Contents struct {
	serving, staged *pair
	stagedAt        time.Time
	// keys are the keys to write. read are the keys that were read, if any.
	keys, read Keys
	// emptied is set if only the spare copy of the serving pair is left.
	emptied bool
}

// Read inspects the Secret of the CAInjection named owner. It fails if the
// Secret is someone else's, and holds anything.
func Read(secret *corev1.Secret, owner string, wanted v1alpha1.SecretKeys, now time.Time) (Contents, error) {
	actual := secret.Annotations[OwnerAnnotation]
	switch {
	case actual == owner:
	case actual == "" && fillable(secret):
		return Contents{}, nil
	case actual == "":
		return Contents{}, fmt.Errorf("cagraft did not make Secret %s and will not overwrite it; to hand it over to cagraft without failing any calls, "+
			"commit a Secret of that name that has nothing but the annotation %s: %s. Or choose another secretName", secret.Name, OwnerAnnotation, owner)
	default:
		return Contents{}, fmt.Errorf("cagraft issued Secret %s for CAInjection %s; choose another secretName, or set its annotation %s to %s",
			secret.Name, actual, OwnerAnnotation, owner)
	}
	read := func(keys Keys) *pair {
		return parsePair(secret.Data[keys[0]], secret.Data[keys[1]], secret.Data[keys[2]], now)
	}
	c := Contents{keys: parseKeys(secret.Annotations[keysAnnotation])}
	// A Secret that is handed over has the keys that its pods mount.
	if secret.Annotations[keysAnnotation] == "" && len(secret.Data[c.keys[0]]) == 0 && len(secret.Data[c.keys.with(sparePrefix)[0]]) == 0 {
		c.keys = keysOf(wanted)
	}
	c.read, c.serving = c.keys, read(c.keys)
	if c.serving == nil {
		c.serving = parseExternal(secret.Data[c.keys[0]], secret.Data[c.keys[1]], secret.Data[c.keys[2]], now)
	}
	if c.serving == nil {
		c.serving, c.emptied = read(c.keys.with(sparePrefix)), true
	}
	if at, err := time.Parse(time.RFC3339, secret.Annotations[stagedAnnotation]); err == nil {
		c.staged, c.stagedAt = read(c.keys.with(stagedPrefix)), at
	}
	return c, nil
}

// fillable reports whether the Secret is one that a chart ships for its rotator to fill.
func fillable(secret *corev1.Secret) bool {
	for _, value := range secret.Data {
		if len(bytes.TrimSpace(value)) > 0 {
			return false
		}
	}
	return secret.Type == corev1.SecretTypeOpaque || secret.Type == corev1.SecretTypeTLS
}

// Certificate returns the serving certificate, if there is one.
func (c Contents) Certificate() []byte {
	if c.serving == nil {
		return nil
	}
	return c.serving.cert
}

// External reports whether the serving certificate is someone else's.
func (c Contents) External() bool { return c.serving != nil && !IsOurs(c.serving.leaf) }

// CAs returns the PEM that the slots are to trust. It is empty while there is
// none.
func (c Contents) CAs() []byte {
	if c.serving == nil {
		return nil
	}
	// The CA of a pair that someone else issued may hold anything, so keep only its certificates.
	trusted, _ := bundle.Trusted(string(c.serving.ca))
	return bytes.TrimSpace(slices.Concat([]byte(trusted.PEM()), c.stagedCA()))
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

// Names returns the names that the serving certificate is valid for.
func (c Contents) Names() []string {
	if c.serving == nil {
		return nil
	}
	return c.serving.names()
}

// WriteTo puts the contents into a Secret, and leaves what else that has.
func (c Contents) WriteTo(secret *corev1.Secret, owner string) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	if c.read != (Keys{}) {
		for _, keys := range []Keys{c.read, c.read.with(stagedPrefix), c.read.with(sparePrefix)} {
			for _, key := range keys {
				delete(secret.Data, key)
			}
		}
	}
	// A rotator keeps its CA's private key next to the certificate. Delete that key, because anyone who reads it could
	// sign certificates that the slots trust until the CA has retired.
	if !c.External() {
		delete(secret.Data, "ca.key")
		delete(secret.Data, strings.TrimSuffix(c.keys[2], path.Ext(c.keys[2]))+".key")
	}
	write := func(keys Keys, p *pair) {
		if p != nil {
			secret.Data[keys[0]], secret.Data[keys[1]], secret.Data[keys[2]] = p.cert, p.key, p.ca
		}
	}
	if secret.Type == corev1.SecretTypeTLS { // the type cannot change, and needs these
		secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey] = c.serving.cert, c.serving.key
	}
	write(c.keys, c.serving)
	write(c.keys.with(stagedPrefix), c.staged)
	if Shipped(secret) {
		write(c.keys.with(sparePrefix), c.serving)
	}

	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, OwnerAnnotation, owner)
	secret.Annotations[keysAnnotation] = c.keys.String()
	if c.keys == defaultKeys {
		delete(secret.Annotations, keysAnnotation)
	}
	delete(secret.Annotations, stagedAnnotation)
	if c.staged != nil {
		secret.Annotations[stagedAnnotation] = c.stagedAt.UTC().Format(time.RFC3339)
	}
}
