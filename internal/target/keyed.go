package target

import (
	"encoding/base64"
	"strings"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ownership"
)

// The kinds of target whose slot is one key of their data. They are for the clients of a server.
var (
	ConfigMap = keyed("ConfigMap")
	Secret    = keyed("Secret")
	// Keyed has both.
	Keyed = Kinds{ConfigMap, Secret}
)

func keyed(name string) *Kind {
	return &Kind{
		Name: name, Short: strings.ToLower(name), Resource: v1("", strings.ToLower(name)+"s"),
		Layout: ownership.Layout{Config: []string{"data"}, Keyed: true}, PatchOnly: true, Unguarded: true,
	}
}

// Component names the part of an installation that turns a keyed kind on, and its flag.
func (k *Kind) Component() string { return k.Short + "-targets" }

// Encode returns a bundle as the JSON of the kind has it.
func (k *Kind) Encode(pem string) string {
	if k == ConfigMap {
		return pem
	}
	return base64.StdEncoding.EncodeToString([]byte(pem))
}

// readKey keeps nothing of the data but the certificates under the key, and the size of the rest.
func (t *Target) readKey(u *unstructured.Unstructured) {
	key, data := t.Labels[v1alpha1.InjectKeyLabel], map[string]string{}
	// Only a manifest has stringData.
	for _, field := range []string{"binaryData", "data", "stringData"} {
		values, _ := u.Object[field].(map[string]any)
		for name, value := range values {
			data[name], _ = value.(string)
			isSecretData := field == "data" && t.Kind == Secret
			if field == "binaryData" || isSecretData {
				decoded, _ := base64.StdEncoding.DecodeString(data[name]) // the API server has checked it
				data[name] = string(decoded)
			}
		}
	}
	if message := t.whyUnwritable(u, key, data[key]); message != "" {
		t.Skip = Skip{Reason: v1alpha1.InvalidTargetReason, Message: message, Fails: true}
		return
	}

	_, hasField := data[key]
	t.Slots, t.HasData = []Slot{{Kind: t.Kind, Name: key, HasField: hasField, value: unique.Make(data[key])}}, len(data) > 0 && u.Object["data"] != nil
	delete(data, key)
	for name, value := range data {
		t.Size.Data += len(name) + len(value)
	}
}

func (t *Target) whyUnwritable(u *unstructured.Unstructured, key, value string) string {
	_, labelled := t.Labels[v1alpha1.InjectKeyLabel]
	_, binary, _ := unstructured.NestedFieldNoCopy(u.Object, "binaryData", key)
	secretType := stringAt(u.Object, "type")
	switch {
	case !labelled:
		return "it lacks the label " + v1alpha1.InjectKeyLabel + "; add that label, with the name of the key to inject as its value"
	case len(validation.IsConfigMapKey(key)) > 0:
		return "its label " + v1alpha1.InjectKeyLabel + " names no valid key; set the label to a key such as ca.crt"
	case u.Object["immutable"] == true:
		return "it is immutable; recreate it without immutable: true"
	case strings.Contains(secretType, "kubernetes.io/"):
		return "it has the type " + secretType + ", whose keys another controller or tool writes; use a Secret of the type Opaque"
	case binary:
		return "it has the key " + key + " in binaryData; remove the key from binaryData, or name another key in the label"
	case !bundle.OnlyCertificates(value):
		return "its key " + key + " holds something other than certificates, which cagraft would overwrite; remove that content, or name another key in the label"
	}
	return ""
}
