package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// InjectionTableKind is the kind of an InjectionTable.
const InjectionTableKind = "InjectionTable"

// InjectionTable holds the data that one installation of cagraft shares with the guard (its admission
// policies) and with the cagraft command line. It is named after the installation. It is internal to
// cagraft, and may change with any version.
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

// InjectionTableSpec is the content of the table. It is atomic, because managedFields would otherwise
// repeat each of its keys.
//
// +structType=atomic
type InjectionTableSpec struct {
	// Controller tells the command line where to check whether the controller is running.
	// +optional
	Controller TableController `json:"controller,omitzero"`

	// Verdicts holds the probe results for each cainjector annotation that cagraft serves, in the form of
	// a CAInjection's status.servers.
	// +optional
	Verdicts map[string][]ServerStatus `json:"verdicts,omitempty"`

	// Injections are listed by precedence. If several select a slot, the first gets it.
	// +optional
	Injections []TableInjection `json:"injections,omitempty"`

	// Rules tell the guard which injection selects a new slot. They are keyed by what the access rule
	// requires of a slot, so the guard never evaluates one tenant's rules for another tenant's slot.
	// +optional
	Rules map[string][]TableRule `json:"rules,omitempty"`

	// Bundles holds each distinct caBundle, keyed by its digest.
	// +optional
	Bundles map[string][]byte `json:"bundles,omitempty"`

	// Served is set only in a table named <installation>.ledger. The controller converts such a table into
	// marks on the targets, and then deletes the table.
	// +optional
	Served []ServedSlots `json:"served,omitempty"`
}

// TableController is where an installation runs.
type TableController struct {
	// Namespace is the namespace in which the controller runs.
	Namespace string `json:"namespace"`

	// Lease is the name of the controller's Lease, if it runs with leader election.
	// +optional
	Lease string `json:"lease,omitempty"`

	// ServesAnnotations is true if the controller runs with --cert-manager-annotations.
	// +optional
	ServesAnnotations bool `json:"servesAnnotations,omitempty"`
}

// TableInjection is what the guard gives the new slots of one injection.
type TableInjection struct {
	// Name is the injection's name, as it appears in the annotation cagraft.dev/injected-by.
	Name string `json:"name"`

	// Bundle is a key of spec.bundles. If it is empty, the guard leaves new slots for the controller to
	// fill.
	// +optional
	Bundle string `json:"bundle,omitempty"`

	// Servers maps each address whose server needs an adopted CA to a key of spec.bundles, which the guard
	// uses instead of bundle.
	// +optional
	Servers map[string]string `json:"servers,omitempty"`
}

// TableRule is an entry of a CAInjection's targets.
type TableRule struct {
	// Injection is an index into injections.
	Injection int32 `json:"injection"`

	// Kind is the target's kind.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Name is a regular expression for the target's name.
	// +optional
	Name string `json:"name,omitempty"`

	// Labels are requirements that the target's labels must all meet.
	// +optional
	Labels []LabelRequirement `json:"labels,omitempty"`

	// Webhooks are the names of the slots.
	// +optional
	Webhooks []string `json:"webhooks,omitempty"`
}

// ServedSlots are the slots of one target that call one address and are served by one injection.
type ServedSlots struct {
	// Target is the target's kind and name, with a slash between them.
	Target string `json:"target"`

	// Webhooks names the slots. For a kind with a single slot, it holds one empty name.
	Webhooks []string `json:"webhooks"`

	// Injection is the injection's name, as it appears in the annotation cagraft.dev/injected-by.
	Injection string `json:"injection"`

	// Server is the Service, or the host and port of the URL, that the slots called.
	Server string `json:"server"`

	// Released is true if the injection no longer serves the slots, but they still hold its bundle.
	// +optional
	Released bool `json:"parted,omitempty"`

	// Bundle is a key of spec.bundles. It is set if the bundle cannot be read again from any source.
	// +optional
	Bundle string `json:"bundle,omitempty"`
}
