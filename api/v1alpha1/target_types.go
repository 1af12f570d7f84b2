package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TargetSelector selects slots, the places that take a bundle: a webhook, a CRD's conversion webhook,
// an APIService, or a key of a ConfigMap or Secret. Every field that is set must match.
//
// +kubebuilder:validation:XValidation:rule="has(self.service) || has(self.name) || has(self.labelSelector)",message="set at least one of service, name and labelSelector"
// +kubebuilder:validation:XValidation:rule="!has(self.webhooks) || !has(self.kind) || self.kind.endsWith('WebhookConfiguration')",message="only webhook configurations have named webhooks; remove webhooks or change kind"
// +kubebuilder:validation:XValidation:rule="has(self.kind) && self.kind in ['ConfigMap', 'Secret'] ? !has(self.service) : !has(self.__namespace__)",message="namespace is only for the kinds ConfigMap and Secret, and service is only for the other kinds; remove the field, or change kind"
type TargetSelector struct {
	// Service selects the slots that call the Service of this name in the CAInjection's namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Service string `json:"service,omitempty"`

	// Kind limits the entry to one kind of target: CustomResourceDefinition,
	// ValidatingWebhookConfiguration, MutatingWebhookConfiguration, APIService, or a kind that was added
	// with the controller's --extra-kind flag. To select a ConfigMap or Secret, set kind to ConfigMap or
	// Secret, and give the object the label cagraft.dev/inject-key.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
	// +optional
	Kind string `json:"kind,omitempty"`

	// Namespace is the namespace of the ConfigMaps or Secrets to select. A * matches any run of
	// characters. The default is the CAInjection's namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is the target's name. A * matches any run of characters. If the name has no * and no such
	// target exists, the CAInjection is not Ready.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('[^*]')",message="a bare * would select every target; add part of the name, or use service or labelSelector"
	// +optional
	Name string `json:"name,omitempty"`

	// LabelSelector selects targets by their labels.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="an empty selector would select every target; add matchLabels or matchExpressions"
	// +optional
	LabelSelector *LabelSelector `json:"labelSelector,omitempty"`

	// Webhooks narrows the entry to these webhooks of a webhook configuration.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	Webhooks []string `json:"webhooks,omitempty"`
}

// LabelSelector is a Kubernetes label selector with bounds on its size.
//
// +structType=atomic
type LabelSelector struct {
	// MatchLabels are labels that the object must all have.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	MatchLabels map[string]LabelValue `json:"matchLabels,omitempty"`

	// MatchExpressions are requirements that the object's labels must all meet.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// LabelRequirement relates a label to a set of values.
//
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",message="give values with In and NotIn, and none with Exists and DoesNotExist"
type LabelRequirement struct {
	// Key is the label's key.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	// +required
	Key string `json:"key"`

	// Operator relates the label to the values.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	// +required
	Operator metav1.LabelSelectorOperator `json:"operator"`

	// Values are the operands of In and NotIn.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Values []LabelValue `json:"values,omitempty"`
}

// LabelValue is the value of a label.
//
// +kubebuilder:validation:MaxLength=63
type LabelValue string
