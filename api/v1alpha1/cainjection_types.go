package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CAInjection keeps the caBundle of the selected webhooks and APIServices
// equal to the certificates in its sources, and leaves that field without an
// owner.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=cainj
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Verified",type=string,JSONPath=`.status.conditions[?(@.type=="Verified")].status`
// +kubebuilder:printcolumn:name="Targets",type=integer,JSONPath=`.status.totals.targets`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.bundle.nearestExpiry`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CAInjection struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec CAInjectionSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CAInjectionStatus `json:"status,omitzero"`
}

// CAInjectionList is a list of CAInjections.
//
// +kubebuilder:object:root=true
type CAInjectionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []CAInjection `json:"items"`
}

// CAInjectionSpec says which certificates go where.
type CAInjectionSpec struct {
	// Sources are merged into one bundle. Secrets, ConfigMaps and Certificates are
	// those of this namespace. Without any, nothing is injected: the claims of
	// takeOverFrom are removed, and what the slots hold is kept against their deployer.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.filter(s, has(s.selfSigned)).size() <= 1",message="keep one selfSigned source; give each Secret a CAInjection of its own"
	// +listType=atomic
	// +optional
	Sources []Source `json:"sources,omitempty"`

	// Targets select the slots that get the bundle: the union of the entries.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +required
	Targets []TargetSelector `json:"targets"`

	// FieldOwnership says how to treat other field managers of a caBundle.
	// +kubebuilder:default={}
	// +optional
	FieldOwnership FieldOwnership `json:"fieldOwnership,omitzero"`

	// Rotation says how replaced CAs are withdrawn.
	// +kubebuilder:default={}
	// +optional
	Rotation Rotation `json:"rotation,omitzero"`

	// Interval is how often the sources are read even though no watch
	// reported a change.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="set an interval of at least 1s, such as 10m"
	// +kubebuilder:default="10m"
	// +optional
	Interval metav1.Duration `json:"interval,omitzero"`

	// Suspend stops all injection. The slots keep their bundle, and no other
	// CAInjection takes them.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// MinInterval is the shortest spec.interval.
const MinInterval = time.Second

// Rotation says how replaced CAs are withdrawn.
type Rotation struct {
	// Overlap is how long a CA stays in the bundle after it has left the
	// sources. 0s withdraws it at once.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:default="24h"
	// +optional
	Overlap *metav1.Duration `json:"overlap,omitempty"`

	// KeepWhileInUse keeps a CA past its overlap while a server is seen to need
	// it, until it expires. An overlap of 0s withdraws it all the same.
	// +kubebuilder:default=true
	// +optional
	KeepWhileInUse *bool `json:"keepWhileInUse,omitempty"`
}

// GetOverlap returns the overlap, or its default.
func (in Rotation) GetOverlap() time.Duration {
	if in.Overlap == nil {
		return DefaultOverlap
	}
	return in.Overlap.Duration
}

// GetKeepWhileInUse returns that field, or its default.
func (in Rotation) GetKeepWhileInUse() bool { return in.KeepWhileInUse == nil || *in.KeepWhileInUse }

// FieldOwnership is the policy towards other field managers.
type FieldOwnership struct {
	// TakeOverFrom names the field managers whose claims on the selected
	// slots are removed. Their fields outside those slots stay theirs.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=128
	// +kubebuilder:default={cainjector,cert-manager-cainjector}
	// +listType=atomic
	// +optional
	TakeOverFrom []string `json:"takeOverFrom,omitzero"`

	// OnConflict applies when any other manager owns a caBundle with another
	// value. Override writes it. Yield leaves it and reports Conflict.
	// +kubebuilder:default=Override
	// +optional
	OnConflict ConflictPolicy `json:"onConflict,omitempty"`
}

// ConflictPolicy is a value of spec.fieldOwnership.onConflict.
//
// +kubebuilder:validation:Enum=Override;Yield
type ConflictPolicy string

// The conflict policies.
const (
	Override ConflictPolicy = "Override"
	Yield    ConflictPolicy = "Yield"
)

// GetConditions returns the status conditions.
func (in *CAInjection) GetConditions() []metav1.Condition {
	return in.Status.Conditions
}

// SetConditions replaces the status conditions.
func (in *CAInjection) SetConditions(conditions []metav1.Condition) {
	in.Status.Conditions = conditions
}
