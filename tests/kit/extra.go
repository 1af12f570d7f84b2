package kit

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/onsi/gomega"
)

// Extra is a cluster-scoped kind that takes a caBundle, in the API group of an app.
type Extra struct {
	s *Scenario
	// Kind is its name, and Path leads to the caBundle.
	Kind, Path string
	// schema has the properties of its spec.
	schema string
}

const bundleSchema = "caBundle: {type: string, format: byte}, url: {type: string}"

// ExtensionConfig has the shape of Cluster API's.
func (s *Scenario) ExtensionConfig() Extra {
	rule := ""
	if s.Cluster.Version.Minor() >= 25 {
		rule = "x-kubernetes-validations: [{rule: has(self.url) != has(self.service)}], "
	}
	return Extra{s, "ExtensionConfig", "spec.clientConfig.caBundle", "settings: {type: object, additionalProperties: {type: string}}, " +
		"clientConfig: {type: object, " + rule + "properties: {" + bundleSchema +
		", service: {type: object, required: [name, namespace], properties: {name: {type: string}, namespace: {type: string}, port: {type: integer}}}}}"}
}

// Provider has the shape of Gatekeeper's.
func (s *Scenario) Provider() Extra {
	return Extra{s, "Provider", "spec.caBundle", bundleSchema + ", timeout: {type: integer}"}
}

// Description is the value of --extra-kind.
func (e Extra) Description() string { return e.s.Group() + "/v2/" + e.Kind + "=" + e.Path }

// Flag adds the kind.
func (e Extra) Flag() string { return "--extra-kind=" + e.Description() }

// Resource is also the name of its CRD.
func (e Extra) Resource() string { return strings.ToLower(e.Kind) + "s." + e.s.Group() }

// CRD stores v1 and also serves v2, with the given conversion block.
func (e Extra) CRD(conversion string) string {
	schema := "{openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {" + e.schema + "}}}}}"
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s, labels: {app: %s}}
spec:
  group: %s
  scope: Cluster
  names: {kind: %s, plural: %ss}
  versions: [{name: v1, served: true, storage: true, schema: %[6]s}, {name: v2, served: true, storage: false, schema: %[6]s}]
  %s
`, e.Resource(), e.s.Name, e.s.Group(), e.Kind, strings.ToLower(e.Kind), schema, conversion)
}

// Object is one of the kind, with the given fields in its spec.
func (e Extra) Object(name, spec string) string {
	return fmt.Sprintf("apiVersion: %s/v1\nkind: %s\nmetadata:\n  name: %s\n  labels: {app: %s}\nspec: {%s}\n", e.s.Group(), e.Kind, name, e.s.Name, spec)
}

// Store deploys an object as soon as its CRD is served.
func (e Extra) Store(name, spec string) {
	e.s.T.Helper()
	e.s.Eventually(e.s.TryDeploy).WithArguments(e.Object(name, spec)).Should(gomega.Succeed())
}

// Field returns a part of an object, by JSONPath.
func (e Extra) Field(name, path string) string {
	e.s.T.Helper()
	return e.s.Kubectl("", "get", strings.Replace(e.Resource(), ".", ".v1.", 1), name, "--show-managed-fields", "-o", "jsonpath={."+path+"}")
}

// Value returns an object's caBundle.
func (e Extra) Value(name string) (string, error) {
	e.s.T.Helper()
	value, err := base64.StdEncoding.DecodeString(e.Field(name, e.Path))
	return string(value), err
}

// Grant lets the suite's controller serve the kind.
func (e Extra) Grant() {
	e.s.T.Helper()
	e.s.Deploy(fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %s}
rules: [{apiGroups: [%s], resources: [%ss], verbs: [get, list, watch, patch]}]`, e.Resource(), e.s.Group(), strings.ToLower(e.Kind)))
	e.s.Kubectl("", "create", "clusterrolebinding", e.Resource(), "--clusterrole="+e.Resource(), "--serviceaccount="+Namespace+":cagraft")
}
