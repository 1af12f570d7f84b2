package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// InjectionTableKind is the kind of an InjectionTable.
const InjectionTableKind = "InjectionTable"

// InjectionTable is what one installation of cagraft tells the guard and the
// commands. It has the installation's name. It is no API for users, and may change with any version.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
type InjectionTable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec InjectionTableSpec `json:"spec"`
}

// InjectionTableList is a list of InjectionTables.
//
// +kubebuilder:object:root=true
type InjectionTableList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []InjectionTable `json:"items"`
}

// InjectionTableSpec is atomic, or managedFields would repeat each of its keys.
//
// +structType=atomic
type InjectionTableSpec struct {
	// Controller tells the commands where to see whether it runs.
	// +optional
	Controller TableController `json:"controller,omitzero"`

	// Verdicts has, for each annotation that is served, what a CAInjection has as status.servers.
	// +optional
	Verdicts map[string][]ServerStatus `json:"verdicts,omitempty"`

	// Injections are in the order in which they win a slot.
	// +optional
	Injections []TableInjection `json:"injections,omitempty"`

	// Rules tell the guard who selects a new slot. They are filed by what the
	// access rule asks for, so a tenant's are never looked at for another's slot.
	// +optional
	Rules map[string][]TableRule `json:"rules,omitempty"`

	// Bundles has each distinct caBundle, by a digest.
	// +optional
	Bundles map[string][]byte `json:"bundles,omitempty"`

	// Served is only in a table named <installation>.ledger, which the controller turns into marks and deletes.
	// +optional
	Served []ServedSlots `json:"served,omitempty"`
}

// TableController is where an installation runs.
type TableController struct {
	// Namespace is its own.
	Namespace string `json:"namespace"`

	// Lease is the name of its lock, if it runs with leader election.
	// +optional
	Lease string `json:"lease,omitempty"`

	// ServesAnnotations is set if it runs with --cert-manager-annotations.
	// +optional
	ServesAnnotations bool `json:"servesAnnotations,omitempty"`
}

// TableInjection is what the guard gives the new slots of one injection.
type TableInjection struct {
	// Name is that in a mark.
	Name string `json:"name"`

	// Bundle is a key of bundles. Without one, its slots are left to the controller.
	// +optional
	Bundle string `json:"bundle,omitempty"`

	// Servers has another key for each address whose server is seen to need an adopted CA.
	// +optional
	Servers map[string]string `json:"servers,omitempty"`
}

// TableRule is an entry of a CAInjection's targets.
type TableRule struct {
	// Injection is an index into injections.
	Injection int32 `json:"injection"`

	// Kind is that of the target.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name is a regular expression for the target's name.
	// +optional
	Name string `json:"name,omitempty"`

	// Labels must all hold for the target.
	// +optional
	Labels []LabelRequirement `json:"labels,omitempty"`

	// Webhooks are the names of the slots.
	// +optional
	Webhooks []string `json:"webhooks,omitempty"`
}

// ServedSlots are those of one target that one injection serves at one address.
type ServedSlots struct {
	// Target is its kind and name, with a slash between them.
	Target string `json:"target"`

	// Webhooks has one empty name for a kind that has one slot.
	Webhooks []string `json:"webhooks"`

	// Injection is the name in a mark.
	Injection string `json:"injection"`

	// Server is the Service, or the host and port of the URL, that they called.
	Server string `json:"server"`

	// Parted is set if they are no longer served, and still hold its bundle.
	// +optional
	Parted bool `json:"parted,omitempty"`

	// Bundle is a key of bundles, if no source could give that back.
	// +optional
	Bundle string `json:"bundle,omitempty"`
}
