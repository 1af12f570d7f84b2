// Package storage tells in which versions the objects of a CRD may be stored, and
// what they would lose without the conversion webhook. All of it is pure.
package storage

import (
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/text"
)

// Versions is what a CRD says of its versions. It is zero for any other kind.
type Versions struct {
	// Kind is that of the CRD's objects.
	Kind string
	All  []Version
	// Storage is the version in which an object is stored at its next write.
	Storage string
	// Old are the other entries of status.storedVersions.
	Old []string
	// Converts is set if the CRD has a conversion webhook.
	Converts bool
	// Losses has each pair of a stored version and another version between which objects lose fields without a conversion.
	Losses []Loss
	// Migrating is set while Kubernetes' own migration runs.
	Migrating bool
	// AllowsLossyDrop and AllowsLossyMigration are the annotations by which a manifest accepts a loss.
	AllowsLossyDrop, AllowsLossyMigration bool
	Record                                Record
}

// Version is an entry of spec.versions.
type Version struct {
	Name               string
	Served, Deprecated bool
}

// Loss says that an object of one version cannot be read as another without a conversion.
type Loss struct {
	From, To string
	// Fields lists what is lost. It is empty if only the Record tells of the loss.
	Fields string
}

// Read inspects a CRD, or its manifest.
func Read(crd *unstructured.Unstructured) Versions {
	spec, annotations := schema(crd.Object).child("spec"), crd.GetAnnotations()
	v := Versions{
		Converts:             spec.child("conversion")["strategy"] == "Webhook",
		Migrating:            slices.ContainsFunc(listAt(crd, "status", "conditions"), isMigrating),
		AllowsLossyDrop:      annotations[v1alpha1.AllowLossyDropAnnotation] == "true",
		AllowsLossyMigration: annotations[v1alpha1.AllowLossyMigrationAnnotation] == "true",
		Record:               ParseRecord(annotations[v1alpha1.ConversionAnnotation]),
	}
	v.Kind, _ = spec.child("names")["kind"].(string)
	for _, entry := range listAt(crd, "spec", "versions") {
		name, _ := entry["name"].(string)
		v.All = append(v.All, Version{Name: name, Served: entry["served"] == true, Deprecated: entry["deprecated"] == true})
		if entry["storage"] == true {
			v.Storage = name
		}
	}
	for _, stored := range storedVersions(crd) {
		if stored != v.Storage {
			v.Old = append(v.Old, stored)
		}
	}
	v.Losses = v.findLosses(crd)
	return v
}

func (v Versions) findLosses(crd *unstructured.Unstructured) []Loss {
	var losses []Loss
	for _, from := range storedVersions(crd) {
		for _, to := range v.All {
			// Without a conversion, only the present storage version matters.
			matters := v.Converts || to.Name == v.Storage
			if from == to.Name || !matters {
				continue
			}
			loss := compareVersions(crd, from, crd, to.Name)
			// The commit that dropped the conversion may also have replaced the schema that the objects have.
			recorded := !v.Converts && v.Record.has(from, to.Name)
			if loss.Fields != "" || recorded {
				losses = append(losses, loss)
			}
		}
	}
	return losses
}

// LostByDeploying returns what the stored objects of a CRD would lose if this manifest dropped its conversion.
func LostByDeploying(manifest, live *unstructured.Unstructured) []Loss {
	next := Read(manifest)
	if next.Converts || !Read(live).Converts {
		return nil
	}
	var losses []Loss
	for _, from := range storedVersions(live) {
		if loss := compareVersions(live, from, manifest, next.Storage); from != next.Storage && loss.Fields != "" {
			losses = append(losses, loss)
		}
	}
	return losses
}

func compareVersions(fromCRD *unstructured.Unstructured, from string, toCRD *unstructured.Unstructured, to string) Loss {
	return Loss{From: from, To: to, Fields: text.Line(text.List(lostFields(schemaOf(fromCRD, from), schemaOf(toCRD, to))), 400)}
}

func schemaOf(crd *unstructured.Unstructured, version string) schema {
	if schema(crd.Object).child("spec")["preserveUnknownFields"] == true {
		return anyValue
	}
	for _, entry := range listAt(crd, "spec", "versions") {
		if entry["name"] == version {
			return entry.child("schema").child("openAPIV3Schema")
		}
	}
	return nil
}

func storedVersions(crd *unstructured.Unstructured) []string {
	versions, _, _ := unstructured.NestedStringSlice(crd.Object, "status", "storedVersions")
	return versions
}

func listAt(crd *unstructured.Unstructured, path ...string) []schema {
	found, _, _ := unstructured.NestedFieldNoCopy(crd.Object, path...)
	items, _ := found.([]any)
	list := make([]schema, len(items))
	for i, item := range items {
		list[i], _ = item.(map[string]any)
	}
	return list
}

func isMigrating(condition schema) bool {
	return condition["type"] == string(apiextensionsv1.StorageMigrating) && condition["status"] == "True"
}

// Get returns the zero value if spec.versions has no version of that name.
func (v Versions) Get(name string) Version {
	if i := slices.IndexFunc(v.All, func(other Version) bool { return other.Name == name }); i >= 0 {
		return v.All[i]
	}
	return Version{}
}

// Lossy returns the losses of reading the old versions as the storage version.
func (v Versions) Lossy() []Loss {
	return slices.DeleteFunc(slices.Clone(v.Losses), func(loss Loss) bool { return loss.To != v.Storage })
}

// NeedsConversion reports whether objects would lose fields if the conversion webhook were dropped.
func (v Versions) NeedsConversion() bool { return v.Converts && len(v.Lossy()) > 0 }

// LossyStorage returns a storage version under which dropping the conversion would lose fields, or "" if there is
// none. That is either the present storage version or a newer one, since the same commit may also change the storage
// version.
func (v Versions) LossyStorage() string {
	for _, loss := range slices.Concat(v.Lossy(), v.Losses) {
		if v.Converts && version.CompareKubeAwareVersionStrings(loss.To, v.Storage) >= 0 {
			return loss.To
		}
	}
	return ""
}

// LosesFields reports whether objects are read without some of their fields already.
func (v Versions) LosesFields() bool { return !v.Converts && len(v.Lossy()) > 0 }

// Obsolete reports whether an old version is deprecated or no longer served, and so is about to go.
func (v Versions) Obsolete() bool {
	return slices.ContainsFunc(v.Old, func(name string) bool { return v.Get(name).Deprecated || !v.Get(name).Served })
}

// Equal reports whether two versions of a CRD say the same.
func (v Versions) Equal(other Versions) bool { return reflect.DeepEqual(v, other) }

// SameStorageAs reports whether a migration that began under one version of a CRD may go on under the other.
func (v Versions) SameStorageAs(other Versions) bool {
	return v.Storage == other.Storage && v.Converts == other.Converts && v.AllowsLossyMigration == other.AllowsLossyMigration &&
		slices.Equal(v.Old, other.Old) && slices.Equal(v.All, other.All) && slices.Equal(v.Lossy(), other.Lossy())
}
