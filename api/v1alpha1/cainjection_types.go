package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CAInjection copies CA certificates from its sources into the caBundle of the selected admission
// webhooks, CRD conversion webhooks and APIServices. It leaves caBundle without an owner in
// metadata.managedFields, so the field never blocks an upgrade that removes the webhook.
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

// CAInjectionSpec says which CA certificates to inject, and into which objects.
type CAInjectionSpec struct {
	// Sources lists where to read CA certificates. All sources are merged into one bundle. A Secret,
	// ConfigMap or Certificate must be in the CAInjection's namespace. With no sources, cagraft injects
	// nothing: it only removes the ownership of the field managers in fieldOwnership.takeOverFrom, and
	// keeps a deploy from overwriting the caBundle that is already there.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.filter(s, has(s.selfSigned)).size() <= 1",message="keep one selfSigned source; give each Secret a CAInjection of its own"
	// +listType=atomic
	// +optional
	Sources []Source `json:"sources,omitempty"`

	// Targets selects the slots that get the bundle. A slot is one place for a bundle, such as the
	// caBundle of one webhook. A slot is selected if any entry matches it.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +required
	Targets []TargetSelector `json:"targets"`

	// FieldOwnership says what to do when another field manager owns a selected caBundle.
	// +kubebuilder:default={}
	// +optional
	FieldOwnership FieldOwnership `json:"fieldOwnership,omitzero"`

	// Rotation says how long a replaced CA stays trusted.
	// +kubebuilder:default={}
	// +optional
	Rotation Rotation `json:"rotation,omitzero"`

	// Interval is how often cagraft reads the sources again. cagraft also watches the sources, so a change
	// does not wait for the interval.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="set an interval of at least 1s, such as 10m"
	// +kubebuilder:default="10m"
	// +optional
	Interval metav1.Duration `json:"interval,omitzero"`

	// Suspend stops all injection by this CAInjection. The selected slots keep the bundle that they have,
	// and no other CAInjection takes them over.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// MinInterval is the shortest spec.interval.
const MinInterval = time.Second

// Rotation says how long a replaced CA stays trusted.
type Rotation struct {
	// Overlap is how long a CA stays in the bundle after it was removed from the sources, so that servers
	// have time to load a new certificate. 0s removes the CA at once.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$`
	// +kubebuilder:default="24h"
	// +optional
	Overlap *metav1.Duration `json:"overlap,omitempty"`

	// KeepWhileInUse keeps a replaced CA after the overlap has ended, for as long as a server's
	// certificate still needs the CA and the CA has not expired. It has no effect if overlap is 0s.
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

// GetKeepWhileInUse returns KeepWhileInUse, or its default.
func (in Rotation) GetKeepWhileInUse() bool { return in.KeepWhileInUse == nil || *in.KeepWhileInUse }

// FieldOwnership says how cagraft treats other field managers.
type FieldOwnership struct {
	// TakeOverFrom lists field managers, usually earlier injectors, whose ownership of the selected slots
	// cagraft removes from metadata.managedFields. These managers keep the fields that they own outside
	// the selected slots.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=128
	// +kubebuilder:default={cainjector,cert-manager-cainjector}
	// +listType=atomic
	// +optional
	TakeOverFrom []string `json:"takeOverFrom,omitzero"`

	// OnConflict says what to do when a field manager that is not in takeOverFrom owns a caBundle and has
	// set a different value. Override writes the bundle anyway. Yield leaves the other manager's value in
	// place, and reports the reason Conflict.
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
