// Package testtarget makes targets for tests that need no cluster. It panics on a
// malformed manifest, which is a mistake in the test.
package testtarget

import (
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/target"
)

// Parse reads a manifest.
func Parse(manifest string) *target.Target {
	u := &unstructured.Unstructured{}
	utilruntime.Must(yaml.Unmarshal([]byte(manifest), u))
	t, err := target.BuiltIn.From(u)
	utilruntime.Must(err)
	return t
}

// Webhooks has one webhook for each bundle, named a, b and so on. All call the Service team/hook.
func Webhooks(bundles ...string) *target.Target {
	var manifest strings.Builder
	manifest.WriteString("kind: ValidatingWebhookConfiguration\nmetadata: {name: hooks}\nwebhooks:\n")
	for i, pem := range bundles {
		fmt.Fprintf(&manifest, "- {name: '%c', clientConfig: {service: {namespace: team, name: hook}, caBundle: %q}}\n", 'a'+i, Encode(pem))
	}
	return Parse(manifest.String())
}

// Encode returns a bundle as a manifest has it.
func Encode(pem string) string { return base64.StdEncoding.EncodeToString([]byte(pem)) }
