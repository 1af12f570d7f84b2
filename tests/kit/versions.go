package kit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/reviews"
)

// WidgetMoves is the conversion of the app's Release.
var WidgetMoves = reviews.Moves{Old: "v1", Paths: map[string]string{"spec.colour": "spec.paint.colour"}}

// Release is the app's CRD with versions that need a conversion: v1 has spec.colour where any later one has
// spec.paint.colour. The last of the versions is the storage version.
func (a App) Release(converts bool, versions ...string) string {
	manifest := a.Header(target.CRD) + "spec:\n  group: " + a.Group() + "\n  scope: Namespaced\n  names: {kind: Widget, plural: widgets}\n  versions:\n"
	var entries []string
	for i, version := range versions {
		field := "colour: {type: string}"
		if version != WidgetMoves.Old {
			field = "paint: {type: object, properties: {" + field + "}}"
		}
		entries = append(entries, fmt.Sprintf("    - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}\n",
			version, i == len(versions)-1, field))
	}
	manifest += strings.Join(entries, "")
	if converts {
		manifest += "  " + a.Conversion(a.ViaService("/convert")) + "\n"
	}
	return manifest
}

// Colour returns that of a Widget, as its version v2 has it.
func (s *Scenario) Colour(name string) (string, error) {
	widget := s.Parse(strings.Replace(s.Widget(name), "/v1", "/v2", 1))[0]
	err := s.Cluster.Get(s.Ctx, client.ObjectKeyFromObject(widget), widget)
	colour, _, _ := unstructured.NestedString(widget.Object, "spec", "paint", "colour")
	return colour, err
}

// StoredVersions returns the status.storedVersions of a CRD.
func (c *Cluster) StoredVersions(ctx context.Context, crd string) ([]string, error) {
	u := target.CRD.New()
	err := c.Get(ctx, client.ObjectKey{Name: crd}, u)
	versions, _, _ := unstructured.NestedStringSlice(u.Object, "status", "storedVersions")
	return versions, err
}

// StoredVersions returns those of the app's CRD.
func (s *Scenario) StoredVersions() ([]string, error) {
	return s.Cluster.StoredVersions(s.Ctx, s.Ref(target.CRD).Name)
}

// VersionsInEtcd counts the objects of a CRD by the version in which etcd itself has them.
func (c *Cluster) VersionsInEtcd(ctx context.Context, crd string) (map[string]int, error) {
	plural, group, _ := strings.Cut(crd, ".")
	prefix := "/registry/" + group + "/" + plural
	// The character 0 follows the slash.
	query, err := json.Marshal(map[string][]byte{"key": []byte(prefix + "/"), "range_end": []byte(prefix + "0")})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.env.ControlPlane.Etcd.URL.String()+"/v3/kv/range", bytes.NewReader(query))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	var stored struct{ KVs []struct{ Value []byte } }
	err = json.NewDecoder(response.Body).Decode(&stored)
	counts := map[string]int{}
	for _, kv := range stored.KVs {
		var object metav1.TypeMeta
		err = errors.Join(err, json.Unmarshal(kv.Value, &object))
		counts[path.Base(object.APIVersion)]++
	}
	return counts, err
}

// MigrationRole lets the ServiceAccount of the default installation migrate an API group.
func MigrationRole(group string) string {
	return fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules:
  - {apiGroups: [%[1]s], resources: ["*"], verbs: [get, list, patch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, name: cagraft, namespace: %[2]s}]
`, group, Namespace)
}

// MigrationFlags have the controller migrate an API group, after a delay that suits one API server.
func MigrationFlags(group string) []string {
	return []string{"--migrate-storage=" + group, "--migrate-storage-after=2s"}
}

// UseConversionCheck installs that policy until the end of the test. It acts a moment later.
func (s *Scenario) UseConversionCheck() {
	s.T.Helper()
	policy := Root("config", "components", "conversion-check", "policy.yaml")
	s.Kubectl("", "apply", "-f", policy)
	s.T.Cleanup(func() { s.Kubectl("", "delete", "-f", policy) })
}

// AwaitConversionCheck waits until the API server refuses to drop the conversion of a CRD, or else until it allows that.
func (s *Scenario) AwaitConversionCheck(crd string, refuses bool) {
	s.T.Helper()
	drop := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "remove", "path": "/spec/conversion"}]`))
	outcome := gomega.Succeed()
	if refuses {
		outcome = gomega.MatchError(gomega.ContainSubstring(target.LossyDrop))
	}
	s.Eventually(func() error {
		return s.Cluster.Patch(s.Ctx, target.Ref{Kind: target.CRD, Name: crd}.New(), drop, client.DryRunAll)
	}).Should(outcome)
}
