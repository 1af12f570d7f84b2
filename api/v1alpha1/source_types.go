package v1alpha1

// DefaultKey is the key that is read when a source names none.
const DefaultKey = "ca.crt"

// Source is one place to read certificates from. Exactly one field is set.
//
// +kubebuilder:validation:XValidation:rule="[has(self.secret), has(self.configMap), has(self.inline)].exists_one(x, x)",message="set exactly one of secret, configMap and inline; give each source an entry of its own"
type Source struct {
	// Secret is a key of a Secret.
	// +optional
	Secret *KeyReference `json:"secret,omitempty"`

	// ConfigMap is a key of a ConfigMap, in its data or binaryData.
	// +optional
	ConfigMap *KeyReference `json:"configMap,omitempty"`

	// Inline holds PEM certificates.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	// +optional
	Inline string `json:"inline,omitempty"`
}

// KeyReference names a key of an object in the CAInjection's namespace.
type KeyReference struct {
	// Name is the name of the object.
	// +required
	Name ObjectName `json:"name"`

	// Key holds the certificates.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	// +kubebuilder:default=ca.crt
	// +optional
	Key string `json:"key,omitempty"`
}

// ObjectName is the name of an object in the CAInjection's namespace.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
type ObjectName = string
