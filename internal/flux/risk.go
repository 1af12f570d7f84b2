package flux

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// RiskInterval is how often to read the deployer of a target that is at risk, since no watch follows it.
const RiskInterval = 30 * time.Second

// Rejection is a way in which the API server can reject an upgrade. Deployers answer them differently.
type Rejection int

// The ways.
const (
	// ByClaim is an Invalid that only a server-side apply meets.
	ByClaim Rejection = iota
	// AsInvalid is an Invalid that any write meets, or another error that Flux takes for an immutable field.
	AsInvalid
	// ByPolicy is any other refusal.
	ByPolicy
)

// Level is how sure it is that a rejected upgrade costs data. A greater one is worse.
type Level int

// The levels.
const (
	NoRisk Level = iota
	// UnknownRisk means that the deployer cannot be read.
	UnknownRisk
	DataLoss
)

// Risk is what a deployer does to CRDs when its upgrade of a target is rejected.
type Risk struct {
	Level Level
	// CRDs are those whose objects are at stake.
	CRDs []string
	// Message says what would happen, or why that is unknown.
	Message string
}

// Risks reads each deployer once.
type Risks struct {
	Client client.Reader
	// Manifests are deployers as a commit is about to make them. A risk counts if either they or the cluster have it.
	Manifests []*unstructured.Unstructured
	// Earlier, if set, stands in for a read that fails where it had found DataLoss.
	Earlier Readings
	// Readings are those made so far.
	Readings Readings
}

// Readings has what was found out about each deployer.
type Readings map[ownership.Origin]reading

type reading struct {
	// deletes is the field that has the deployer delete CRDs after a rejection, if any.
	deletes string
	// applies is set if it has been told to turn to server-side apply.
	applies bool
	// crds are those that go with a HelmRelease's release.
	crds []string
	err  error
}

// Of returns the risk of an upgrade of the target that is rejected in that way.
func (r *Risks) Of(ctx context.Context, t *target.Target, rejection Rejection) Risk {
	origin, isCRD := t.Origin(), t.Kind == target.CRD
	switch {
	case origin.Kind == ownership.HelmRelease:
		return r.ofUninstall(ctx, t, rejection)
	case !isCRD, rejection == ByPolicy:
		return Risk{}
	case t.ForcedByArgoCD() && rejection == AsInvalid:
		return Risk{DataLoss, []string{t.Name}, "when the upgrade is rejected, Argo CD recreates the CRD because of Force=true, which deletes its objects"}
	case origin.Kind == ownership.Kustomization && !t.Ignored():
		return r.ofForce(ctx, t)
	}
	return Risk{}
}

// ofForce is for a Kustomization, which recreates only the rejected object.
func (r *Risks) ofForce(ctx context.Context, t *target.Target) Risk {
	origin, read := t.Origin(), reading{deletes: "force"}
	if !t.Forced() {
		read = r.read(ctx, origin)
	}
	switch {
	case read.err != nil:
		return Risk{UnknownRisk, []string{t.Name}, fmt.Sprintf(
			"it is unknown whether %s has force: true, under which a rejected upgrade deletes all objects of a CRD: %v", origin, read.err)}
	case read.deletes != "":
		return Risk{DataLoss, []string{t.Name}, fmt.Sprintf("when the upgrade is rejected, %s recreates the CRD by force, which deletes its objects", origin)}
	}
	return Risk{}
}

// ofUninstall is for a HelmRelease, which uninstalls all of its release, whichever object was rejected.
func (r *Risks) ofUninstall(ctx context.Context, t *target.Target, rejection Rejection) Risk {
	origin := t.Origin()
	read := r.read(ctx, origin)
	byUpdate := slices.ContainsFunc(t.Slots, func(s target.Slot) bool { return t.HelmWipes(s) != "" })
	switch {
	case rejection == ByClaim && byUpdate && !read.applies:
		return Risk{} // no claim gets an Update rejected
	case read.err != nil:
		return Risk{UnknownRisk, read.crds, fmt.Sprintf(
			"it is unknown whether %s answers a rejected upgrade by uninstalling, which deletes its CRDs with their objects: %v", origin, read.err)}
	case read.deletes != "":
		return Risk{DataLoss, read.crds, fmt.Sprintf("when the upgrade is rejected, %s uninstalls the release because of its %s, which deletes %s with all their objects; "+
			"turn that remediation off, or have the chart annotate its CRDs with helm.sh/resource-policy: keep", origin, read.deletes, text.List(read.crds))}
	}
	return Risk{}
}

func (r *Risks) read(ctx context.Context, origin ownership.Origin) reading {
	if read, known := r.Readings[origin]; known {
		return read
	}
	read := r.readAfresh(ctx, origin)
	earlier := r.Earlier[origin]
	failed := read.err != nil && !errors.Is(read.err, errElsewhere)
	foundDataLoss := earlier.err == nil && earlier.deletes != ""
	if failed && foundDataLoss {
		read = earlier
	}
	if r.Readings == nil {
		r.Readings = Readings{}
	}
	r.Readings[origin] = read
	return read
}

var errElsewhere = errors.New("it is not on this cluster")

func (r *Risks) readAfresh(ctx context.Context, origin ownership.Origin) reading {
	var read reading
	deployer, err := Get(ctx, r.Client, origin)
	switch {
	case apierrors.IsNotFound(err):
		read.err = errElsewhere
	case err != nil:
		read.err = err
	default:
		read.deletes = deployer.deletes()
		read.applies = deployer.text("spec", "upgrade", "serverSideApply") == "enabled"
	}
	if deletes := r.deletesOnceDeployed(origin, deployer); deletes != "" {
		read.deletes, read.err = deletes, nil
	}
	safe := read.deletes == "" && read.err == nil
	if origin.Kind != ownership.HelmRelease || safe {
		return read
	}

	crds := &metav1.PartialObjectMetadataList{}
	crds.SetGroupVersionKind(target.CRD.GVK().GroupVersion().WithKind(target.CRD.Name + "List"))
	if err := r.Client.List(ctx, crds, client.MatchingLabels(origin.HelmReleaseLabels())); err != nil {
		read.err = err
		return read
	}
	for _, crd := range crds.Items {
		if ownership.DeletedByUninstall(&crd) {
			read.crds = append(read.crds, crd.Name)
		}
	}
	if len(read.crds) == 0 {
		return reading{}
	}
	return read
}

// deletesOnceDeployed is Deployer.deletes for the manifest of a deployer, if there is one.
func (r *Risks) deletesOnceDeployed(origin ownership.Origin, live Deployer) string {
	for _, manifest := range r.Manifests {
		// kustomize gives a manifest its namespace later.
		sameNamespace := manifest.GetNamespace() == "" || manifest.GetNamespace() == origin.Namespace
		if manifest.GetKind() == origin.Kind && manifest.GetName() == origin.Name && sameNamespace {
			next := manifest.DeepCopy()
			next.Object["status"] = live.object.Object["status"]
			return Deployer{origin, next}.deletes()
		}
	}
	return ""
}
