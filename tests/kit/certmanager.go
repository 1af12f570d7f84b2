package kit

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/tests/reviews"
)

// CertificateCRD is the name of cert-manager's.
const CertificateCRD = "certificates.cert-manager.io"

// CertificateMoves are some of those that cert-manager's webhook makes.
var CertificateMoves = reviews.Moves{Old: "v1alpha2", Paths: map[string]string{
	"spec.keySize": "spec.privateKey.size", "spec.organization": "spec.subject.organizations", "spec.uriSANs": "spec.uris",
}}

// OldCertificate has each field of CertificateMoves.
func (a App) OldCertificate() string {
	return a.namespaced("cert-manager.io/v1alpha2", "Certificate", "old") +
		"spec: {secretName: old, issuerRef: {name: issuer}, keySize: 4096, organization: [widgets], uriSANs: ['spiffe://widgets']}\n"
}

// CertManagerReleases are the CRDs of cert-manager on the way to 1.7.0. Their conversions call the app's Service.
type CertManagerReleases struct {
	// Early is 1.6.1 with v1alpha2 served and stored, as it was before 1.0.
	Early string
	// V161 stores v1, and converts three older versions.
	V161 string
	// Unconverted is 1.6.1 without its conversions.
	Unconverted string
	// V170 has only v1.
	V170 string
}

// CertManagerReleases takes the CRDs of these resources from cert-manager's Go modules.
func (a App) CertManagerReleases(ctx context.Context, resources ...string) (releases CertManagerReleases, err error) {
	render := func(version string, change func(*apiextensionsv1.CustomResourceDefinition)) string {
		manifests, renderErr := a.certManagerCRDs(ctx, version, resources, change)
		err = errors.Join(err, renderErr)
		return manifests
	}
	unchanged := func(*apiextensionsv1.CustomResourceDefinition) {}
	releases = CertManagerReleases{
		Early: render("v1.6.1", func(crd *apiextensionsv1.CustomResourceDefinition) {
			for i := range crd.Spec.Versions {
				version := &crd.Spec.Versions[i]
				version.Served, version.Storage = true, version.Name == CertificateMoves.Old
			}
		}),
		V161:        render("v1.6.1", unchanged),
		Unconverted: render("v1.6.1", func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Spec.Conversion = nil }),
		V170:        render("v1.7.0", unchanged),
	}
	return releases, err
}

func (a App) certManagerCRDs(ctx context.Context, version string, resources []string, change func(*apiextensionsv1.CustomResourceDefinition)) (string, error) {
	module, err := moduleDir(ctx, Root("tests", "peer"), "github.com/jetstack/cert-manager@"+version)
	if err != nil {
		return "", err
	}
	var manifests []string
	for _, resource := range resources {
		// The chart's templates are YAML as they are.
		template, err := os.ReadFile(filepath.Join(module, "deploy", "crds", "crd-"+resource+".yaml"))
		var crd apiextensionsv1.CustomResourceDefinition
		if err := errors.Join(err, yaml.Unmarshal(template, &crd)); err != nil {
			return "", err
		}
		crd.Labels, crd.Annotations = map[string]string{"app": a.Name}, nil
		if crd.Spec.Conversion != nil {
			crd.Spec.Conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{
				Namespace: a.Namespace, Name: a.service(), Path: new("/convert"), Port: new(int32(max(a.Port, 1))), //nolint:gosec // a port
			}}
		}
		change(&crd)
		manifest, err := yaml.Marshal(crd)
		if err != nil {
			return "", err
		}
		withoutStatus, _, _ := strings.Cut(string(manifest), "\nstatus:")
		manifests = append(manifests, withoutStatus+"\n")
	}
	return Docs(manifests...), nil
}
