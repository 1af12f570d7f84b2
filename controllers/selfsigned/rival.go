package selfsigned

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/drift"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/state"
)

// written is the serving certificate that this process last left in a Secret.
type written struct {
	version     state.Version
	certificate string
	// takenAt is when another writer was first seen to have replaced it, and takenBy is that writer.
	takenAt time.Time
	takenBy string
	// request is the last request to reconcile before that.
	request string
}

// wrote notes what has just been stored.
func (r *Reconciler) wrote(in *state.Injection, contents issuer.Contents) {
	r.written.Set(in.Key, written{version: in.Version, certificate: string(contents.Certificate())})
}

func (r *Reconciler) reconcileRequest(in *state.Injection) string {
	if b := r.State.Readings.Get(in.Key); b != nil {
		return b.Request
	}
	return ""
}

// yieldsUntil returns when to issue again if another writer has replaced cagraft's certificate, and zero otherwise.
// Each round of a fight with a rotator that still runs would add a CA and fail some calls. A new spec or a request to
// reconcile ends the pause.
func (r *Reconciler) yieldsUntil(in *state.Injection, secret *corev1.Secret, contents issuer.Contents, now time.Time) time.Time {
	last := r.written.Get(in.Key)
	replaced := contents.External() && string(contents.Certificate()) != last.certificate
	if !replaced || last.version != in.Version {
		r.written.Set(in.Key, written{version: last.version, certificate: last.certificate})
		return time.Time{}
	}
	if last.takenAt.IsZero() {
		last.takenAt, last.takenBy, last.request = now, lastWriter(secret), r.reconcileRequest(in)
		r.written.Set(in.Key, last)
	}
	until := last.takenAt.Add(drift.Memory)
	if !now.Before(until) || last.request != r.reconcileRequest(in) {
		r.written.Delete(in.Key)
		return time.Time{}
	}
	return until
}

// lastWriter returns the manager that has last written a Secret's data.
func lastWriter(secret *corev1.Secret) string {
	last := metav1.ManagedFieldsEntry{Manager: "a writer that leaves no trace in managedFields", Time: &metav1.Time{}}
	for _, entry := range secret.ManagedFields {
		if entry.Manager != ownership.FieldManager && strings.Contains(entry.FieldsV1.GetRawString(), `"f:data"`) && !entry.Time.Before(last.Time) {
			last = entry
		}
	}
	return last.Manager
}
