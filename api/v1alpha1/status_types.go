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

	// LastMatchedGeneration is the last generation that matched a target. It
	// tells a mistyped selector from one whose targets were removed.
	// +optional
	LastMatchedGeneration int64 `json:"lastMatchedGeneration,omitempty"`

	// Summary is the message of Ready, and the cause while Verified is False.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Summary string `json:"summary,omitempty"`

	// Conditions follow Flux's conventions.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Bundle is the last good bundle. The targets keep it while a source is
	// missing or bad.
	// +optional
	Bundle *BundleStatus `json:"bundle,omitempty"`

	// Totals counts all targets, listed or not.
	// +optional
	Totals *TargetTotals `json:"totals,omitempty"`

	// Targets lists up to 100 targets, problems first.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Targets []TargetStatus `json:"targets,omitempty"`

	// Servers lists up to 100 addresses that the slots call, problems first.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Servers []ServerStatus `json:"servers,omitempty"`

	// ShippedSecret is set if a deployer ships the Secret of the selfSigned source.
	// +optional
	ShippedSecret *ShippedSecret `json:"shippedSecret,omitempty"`
}

// ShippedSecret is what a deployer needs to take a Secret for its own, once cagraft has created that again.
type ShippedSecret struct {
	// Name is that of the Secret.
	Name ObjectName `json:"name"`

	// Type is that of the Secret.
	// +kubebuilder:validation:MaxLength=253
	Type string `json:"type"`

	// Labels are those of the Secret.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Labels map[string]LabelValue `json:"labels,omitempty"`

	// Annotations are those by which Helm knows its objects.
	// +kubebuilder:validation:MaxProperties=2
	// +optional
	Annotations map[string]LabelValue `json:"annotations,omitempty"`
}

// ServerStatus says whether calls to one address pass.
type ServerStatus struct {
	// Address is the name that the API server verifies, and the port.
	// +kubebuilder:validation:MaxLength=300
	Address string `json:"address"`

	// Reason is one of the Verified condition.
	// +kubebuilder:validation:MaxLength=63
	Reason string `json:"reason"`

	// Message gives the evidence, and any remedy.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`

	// Since is from when each probe has given this verdict.
	// +optional
	Since metav1.Time `json:"since,omitzero"`

	// NotAfter is when the first of its serving certificates expires.
	// +optional
	NotAfter metav1.Time `json:"notAfter,omitzero"`

	// OverdueAt is from when one of them should have been renewed.
	// +optional
	OverdueAt metav1.Time `json:"overdueAt,omitzero"`
}

// BundleStatus describes a bundle.
type BundleStatus struct {
	// Digest is the SHA-256 of PEM.
	// +kubebuilder:validation:MaxLength=71
	Digest string `json:"digest"`

	// LastChangeTime is when a certificate last came, retired, changed its users or went.
	LastChangeTime metav1.MicroTime `json:"lastChangeTime"`

	// NearestExpiry is when the first of the sources' certificates expires.
	NearestExpiry metav1.Time `json:"nearestExpiry"`

	// Certificates describes each certificate of PEM, the retiring ones last.
	// +kubebuilder:validation:MaxItems=2048
	// +listType=atomic
	Certificates []CertificateStatus `json:"certificates"`

	// PEM is the value that the slots get.
	// +kubebuilder:validation:MaxLength=262144
	PEM string `json:"pem"`

	// Adopted lists the other certificates that slots held when they were
	// first won. Each stays for the overlap, in those slots and in others that
	// call the same servers.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Adopted []AdoptedCertificate `json:"adopted,omitempty"`

	// AdoptedFor is a digest of the slots that have been adopted from.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	AdoptedFor string `json:"adoptedFor,omitempty"`
}

// AdoptedCertificate is a certificate that was found in slots.
type AdoptedCertificate struct {
	CertificateStatus `json:",inline"`

	// Slots has a short digest of the name of each of those slots.
	// +kubebuilder:validation:MaxItems=8192
	// +kubebuilder:validation:items:MaxLength=12
	// +listType=atomic
	Slots []string `json:"slots"`

	// NeededBy has the addresses whose servers are seen to need it. Any slot that calls one gets it too.
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=300
	// +listType=atomic
	// +optional
	NeededBy []string `json:"neededBy,omitempty"`

	// PEM is the certificate, for a slot that is new or emptied. Those of all adopted
	// certificates take up to 256 KiB, and any further ones go without.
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

	// RemoveAt is when a retired certificate leaves the slots, unless it is in use.
	// +optional
	RemoveAt *metav1.Time `json:"removeAt,omitempty"`

	// UsedBy lists up to 8 addresses, or Secrets, whose serving certificate was
	// last seen to need this retired one.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=300
	// +listType=atomic
	// +optional
	UsedBy []string `json:"usedBy,omitempty"`

	// Issued is set for a CA of the selfSigned source.
	// +optional
	Issued bool `json:"issued,omitempty"`
}

// TargetTotals counts targets. Those still being written are in no state.
type TargetTotals struct {
	// Targets is the number of all selected targets.
	Targets int32 `json:"targets"`
	// Injected is the number of targets in that state.
	Injected int32 `json:"injected"`
	// Skipped is the number of targets in that state.
	Skipped int32 `json:"skipped"`
	// Failed is the number of targets in that state.
	Failed int32 `json:"failed"`
}

// TargetStatus is the state of one target.
type TargetStatus struct {
	// Kind is empty for a missing target whose entry names no kind.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Kind string `json:"kind,omitempty"`

	// Namespace is that of a ConfigMap or Secret.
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

	// Verified is the worst reason of the Verified condition among its slots.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Verified string `json:"verified,omitempty"`

	// Message says why the target is not injected, or its calls fail, and what to do.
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
