package v1alpha1

import (
	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Bounds of the status. They repeat the markers below.
const (
	MaxListedTargets = 100
	MaxAdopted       = 256
	MaxServers       = 1024
	MaxSecretLabels  = 64
	MaxMessageLength = 1024
	MaxSubjectLength = 256
	MaxAddressLength = 300
)

// CAInjectionStatus is what the controller last saw.
type CAInjectionStatus struct {
	meta.ReconcileRequestStatus `json:",inline"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// LastMatchedGeneration is the last generation in which spec.targets matched a target. cagraft uses it
	// to distinguish a mistyped selector, which never matched, from a selector whose targets were removed
	// later.
	// +optional
	LastMatchedGeneration int64 `json:"lastMatchedGeneration,omitempty"`

	// Summary is the message of the Ready condition. While the Verified condition is False, it also says
	// why calls fail.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Summary string `json:"summary,omitempty"`

	// Conditions follow Flux's conventions.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Bundle is the last valid bundle that was read from the sources. The targets keep this bundle while a
	// source is missing or invalid.
	// +optional
	Bundle *BundleStatus `json:"bundle,omitempty"`

	// Totals counts all selected targets, including any that status.targets has no room to list.
	// +optional
	Totals *TargetTotals `json:"totals,omitempty"`

	// Targets lists up to 100 selected targets. Targets with a problem come first.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Targets []TargetStatus `json:"targets,omitempty"`

	// Servers lists up to 100 addresses that the selected slots call. Addresses with a problem come first.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Servers []ServerStatus `json:"servers,omitempty"`

	// ShippedSecret is set if a chart or manifest deploys the Secret of the selfSigned source.
	// +optional
	ShippedSecret *ShippedSecret `json:"shippedSecret,omitempty"`
}

// ShippedSecret records the metadata of a Secret that a chart or manifest deploys. If the Secret is
// deleted, cagraft recreates it with this metadata, so that the deployer still recognises the Secret
// as its own.
type ShippedSecret struct {
	// Name is the Secret's name.
	Name ObjectName `json:"name"`

	// Type is the Secret's type.
	// +kubebuilder:validation:MaxLength=253
	Type string `json:"type"`

	// Labels are the Secret's labels.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Labels map[string]LabelValue `json:"labels,omitempty"`

	// Annotations are the Secret's annotations that tell Helm which release owns it.
	// +kubebuilder:validation:MaxProperties=2
	// +optional
	Annotations map[string]LabelValue `json:"annotations,omitempty"`
}

// ServerStatus says whether the API server's calls to one address pass TLS verification.
type ServerStatus struct {
	// Address is the host name that the API server verifies, followed by the port.
	// +kubebuilder:validation:MaxLength=300
	Address string `json:"address"`

	// Reason is the verdict for this address. It is one of the reasons of the Verified condition.
	// +kubebuilder:validation:MaxLength=63
	Reason string `json:"reason"`

	// Message says what cagraft observed, and what to do if calls fail.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`

	// Since is when this verdict was first given. Every probe since then has agreed with it.
	// +optional
	Since metav1.Time `json:"since,omitzero"`

	// NotAfter is the earliest expiry among the serving certificates at this address.
	// +optional
	NotAfter metav1.Time `json:"notAfter,omitzero"`

	// OverdueAt is the time by which one of the serving certificates should have been renewed.
	// +optional
	OverdueAt metav1.Time `json:"overdueAt,omitzero"`
}

// BundleStatus describes a bundle.
type BundleStatus struct {
	// Digest is the SHA-256 of the pem field.
	// +kubebuilder:validation:MaxLength=71
	Digest string `json:"digest"`

	// LastChangeTime is when a certificate was last added, retired or removed, or when the list of servers
	// that use a certificate last changed.
	LastChangeTime metav1.MicroTime `json:"lastChangeTime"`

	// NearestExpiry is the earliest expiry among the certificates in the sources.
	NearestExpiry metav1.Time `json:"nearestExpiry"`

	// Certificates describes each certificate in the pem field. Retiring certificates, which have left the
	// sources but are still trusted, come last.
	// +kubebuilder:validation:MaxItems=2048
	// +listType=atomic
	Certificates []CertificateStatus `json:"certificates"`

	// PEM is the bundle that cagraft writes into the selected slots.
	// +kubebuilder:validation:MaxLength=262144
	PEM string `json:"pem"`

	// Adopted lists the certificates that are not in the sources, but that a slot already held when this
	// CAInjection began to serve it. Such a certificate stays in the slots that held it, and is added to
	// other slots only if their server is seen to need it.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Adopted []AdoptedCertificate `json:"adopted,omitempty"`

	// AdoptedFor is a digest of the slots whose earlier certificates cagraft has already adopted.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	AdoptedFor string `json:"adoptedFor,omitempty"`
}

// AdoptedCertificate is a certificate that a slot held before cagraft served the slot.
type AdoptedCertificate struct {
	CertificateStatus `json:",inline"`

	// Slots identifies each slot that held the certificate, by a short digest of the slot's name.
	// +kubebuilder:validation:MaxItems=8192
	// +kubebuilder:validation:items:MaxLength=12
	// +listType=atomic
	Slots []string `json:"slots"`

	// NeededBy lists the addresses whose servers still need the certificate. Every slot that calls one of
	// these addresses gets the certificate too.
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=300
	// +listType=atomic
	// +optional
	NeededBy []string `json:"neededBy,omitempty"`

	// PEM is the certificate itself, which cagraft needs to fill a new or emptied slot. cagraft stores up
	// to 256 KiB of adopted certificates, and leaves this field empty for the rest.
	// +kubebuilder:validation:MaxLength=262144
	// +optional
	PEM string `json:"pem,omitempty"`
}

// CertificateStatus describes one certificate of a bundle.
type CertificateStatus struct {
	// Fingerprint is the SHA-256 of the certificate, in hexadecimal.
	// +kubebuilder:validation:MaxLength=64
	Fingerprint string `json:"fingerprint"`

	// Subject is the certificate's distinguished name.
	// +kubebuilder:validation:MaxLength=256
	Subject string `json:"subject"`

	// NotAfter is when the certificate expires.
	NotAfter metav1.Time `json:"notAfter"`

	// RetiredAt is when the certificate left the sources, or was adopted.
	// +optional
	RetiredAt *metav1.Time `json:"retiredAt,omitempty"`

	// RemoveAt is when cagraft removes this retired certificate from the slots, unless a server still
	// needs it then.
	// +optional
	RemoveAt *metav1.Time `json:"removeAt,omitempty"`

	// UsedBy lists up to 8 addresses or Secrets whose serving certificate still needed this retired CA
	// when cagraft last looked.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=300
	// +listType=atomic
	// +optional
	UsedBy []string `json:"usedBy,omitempty"`

	// Issued is true for a CA that cagraft created for the selfSigned source.
	// +optional
	Issued bool `json:"issued,omitempty"`
}

// TargetTotals counts the selected targets. A target that is still being written counts only in the
// targets field.
type TargetTotals struct {
	// Targets is the number of all selected targets.
	Targets int32 `json:"targets"`
	// Injected is the number of targets in the state Injected.
	Injected int32 `json:"injected"`
	// Skipped is the number of targets in the state Skipped.
	Skipped int32 `json:"skipped"`
	// Failed is the number of targets in the state Failed.
	Failed int32 `json:"failed"`
}

// TargetStatus is the state of one target.
type TargetStatus struct {
	// Kind is the target's kind. It is empty if the target does not exist and its entry in spec.targets
	// names no kind.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Kind string `json:"kind,omitempty"`

	// Namespace is the target's namespace, if the target is a ConfigMap or Secret.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the target's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// State is the outcome for this target.
	State TargetState `json:"state"`

	// Reason says in one word why the target is not injected.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Reason string `json:"reason,omitempty"`

	// Verified is the worst verdict among the target's slots. It is one of the reasons of the Verified
	// condition.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Verified string `json:"verified,omitempty"`

	// Message says why the target is not injected or why its calls fail, and what to do.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
}

// TargetState is the outcome for a target.
//
// +kubebuilder:validation:Enum=Injected;Skipped;Failed
type TargetState string

// The states of a target.
const (
	TargetInjected TargetState = "Injected"
	TargetSkipped  TargetState = "Skipped"
	TargetFailed   TargetState = "Failed"
)
