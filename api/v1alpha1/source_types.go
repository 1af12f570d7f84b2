package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultKey is the key that is read when a source names none.
const DefaultKey = "ca.crt"

// Source is one place to read certificates from. Exactly one field is set.
//
// +kubebuilder:validation:XValidation:rule="[has(self.secret), has(self.configMap), has(self.certificate), has(self.inline), has(self.selfSigned), has(self.clusterTrustBundle)].exists_one(x, x)",message="set exactly one of secret, configMap, certificate, inline, selfSigned and clusterTrustBundle; give each source an entry of its own"
type Source struct {
	// Secret reads the certificates from one key of a Secret.
	// +optional
	Secret *KeyReference `json:"secret,omitempty"`

	// ConfigMap reads the certificates from one key of a ConfigMap, in data or binaryData.
	// +optional
	ConfigMap *KeyReference `json:"configMap,omitempty"`

	// Certificate reads ca.crt from the Secret of a cert-manager Certificate.
	// +optional
	Certificate *CertificateReference `json:"certificate,omitempty"`

	// SelfSigned makes cagraft create a CA and a serving certificate, store them in a Secret, renew them,
	// and inject the CA.
	// +optional
	SelfSigned *SelfSignedSource `json:"selfSigned,omitempty"`

	// ClusterTrustBundle reads the certificates from one ClusterTrustBundle, or from all
	// ClusterTrustBundles of a signer.
	// +optional
	ClusterTrustBundle *ClusterTrustBundleSource `json:"clusterTrustBundle,omitempty"`

	// Inline holds PEM certificates.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1048576
	// +optional
	Inline string `json:"inline,omitempty"`
}

// KeyReference names a key of an object in the CAInjection's namespace.
type KeyReference struct {
	// Name is the name of the object.
	// +required
	Name ObjectName `json:"name"`

	// Key is the key that holds the certificates.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	// +kubebuilder:default=ca.crt
	// +optional
	Key string `json:"key,omitempty"`
}

// CertificateReference names a cert-manager Certificate in the CAInjection's namespace.
type CertificateReference struct {
	// Name is the name of the Certificate.
	// +required
	Name ObjectName `json:"name"`
}

// ClusterTrustBundleSource chooses ClusterTrustBundles by name or by signer.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.signerName) && !(has(self.name) && has(self.labelSelector))",message="set either name, or signerName with an optional labelSelector"
type ClusterTrustBundleSource struct {
	// Name selects one ClusterTrustBundle by its name.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^[a-z0-9][-.:a-zA-Z0-9_]*$`
	// +optional
	Name string `json:"name,omitempty"`

	// SignerName selects the ClusterTrustBundles of this signer.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=571
	// +optional
	SignerName string `json:"signerName,omitempty"`

	// LabelSelector selects among the signer's ClusterTrustBundles by their labels. Without a
	// labelSelector, all of the signer's ClusterTrustBundles are used.
	// +optional
	LabelSelector *LabelSelector `json:"labelSelector,omitempty"`
}

// Limits of a selfSigned certificate's lifetime.
const (
	DefaultDuration = 365 * 24 * time.Hour
	MinDuration     = 10 * time.Second
)

// SelfSignedSource is a serving certificate that cagraft issues and renews.
//
// +kubebuilder:validation:XValidation:rule="!has(self.renewBefore) || duration(self.renewBefore) + duration('5s') <= duration(self.duration)",message="set renewBefore at least 5s below duration"
type SelfSignedSource struct {
	// SecretName is the Secret in which cagraft stores the certificate. If the Secret already exists, it
	// must be empty, or its annotation cagraft.dev/issued-for must name this CAInjection.
	// +required
	SecretName ObjectName `json:"secretName"`

	// Keys sets the names of the Secret's keys, for a server that expects other file names.
	// +optional
	Keys SecretKeys `json:"keys,omitzero"`

	// DNSNames lists extra DNS names or IP addresses for the certificate. The certificate always covers
	// each service in spec.targets, and the URL hosts and the Services of this namespace that the selected
	// slots call.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$|^[0-9a-fA-F]*:[0-9a-fA-F:.]+$`
	// +listType=atomic
	// +optional
	DNSNames []string `json:"dnsNames,omitempty"`

	// ClientAuth makes the certificate valid for client authentication too.
	// +optional
	ClientAuth bool `json:"clientAuth,omitempty"`

	// Duration is the lifetime of each certificate and its CA.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('10s')",message="set a duration of at least 10s, such as 8760h"
	// +kubebuilder:default="8760h"
	// +optional
	Duration metav1.Duration `json:"duration,omitzero"`

	// RenewBefore is how long before its expiry a certificate is renewed. If it is unset or 0s, a
	// certificate is renewed when a third of its duration is left.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$`
	// +optional
	RenewBefore metav1.Duration `json:"renewBefore,omitzero"`
}

// SecretKeys are the keys under which a serving certificate is stored.
//
// +kubebuilder:validation:XValidation:rule="self.certificate != self.key && self.key != self.ca && self.ca != self.certificate && !self.certificate.matches('^(next|spare)-') && !self.key.matches('^(next|spare)-') && !self.ca.matches('^(next|spare)-')",message="give three different keys, of which none begins with next- or spare-"
type SecretKeys struct {
	// Certificate is the key that holds the serving certificate.
	// +kubebuilder:default=tls.crt
	// +optional
	Certificate SecretKey `json:"certificate,omitempty"`

	// Key is the key that holds the serving certificate's private key.
	// +kubebuilder:default=tls.key
	// +optional
	Key SecretKey `json:"key,omitempty"`

	// CA is the key that holds the CA which signed the serving certificate.
	// +kubebuilder:default=ca.crt
	// +optional
	CA SecretKey `json:"ca,omitempty"`
}

// SecretKey is a key of a Secret's data.
//
// +kubebuilder:validation:MaxLength=200
// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
type SecretKey = string

// ObjectName is the name of an object in the CAInjection's namespace.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
type ObjectName = string
