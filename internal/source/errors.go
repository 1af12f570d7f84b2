package source

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
)

// ErrNoCRD is for Loader.EnsureWatch to return.
var ErrNoCRD = errors.New("the CRD is not installed")

// Error says why the sources give no bundle.
type Error struct {
	Reason string // of the Ready condition
	Err    error
	// Permanent means that only a change of the spec can help.
	Permanent bool
	// Unread means that the source may be fine, but could not be read. No
	// watch will tell when it can be.
	Unread bool
	// Unissued means that the issuer has yet to write the Secret.
	Unissued bool
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func failure(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Err: fmt.Errorf(format, args...)}
}

func reasonOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}

func readError(ref kube.Ref, err error) *Error {
	if apierrors.IsNotFound(err) {
		return failure(v1alpha1.SourceNotFoundReason,
			"%s does not exist in namespace %s; create it, or correct the reference to it", ref, ref.Namespace)
	}
	unread := failure(v1alpha1.InjectionFailedReason, "cannot read %s: %w", ref, err)
	if apierrors.IsForbidden(err) {
		unread = failure(v1alpha1.AccessDeniedReason, "cannot read %s: %w; grant cagraft that permission", ref, err)
	}
	unread.Unread = true
	return unread
}
