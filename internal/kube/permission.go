package kube

import (
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// lacksPermission is how the API server words a refusal by its authorizer. An admission policy's has the same code.
var lacksPermission = regexp.MustCompile(`cannot \w+ resource "`)

// LacksPermission reports whether a request failed for want of a role.
func LacksPermission(err error) bool {
	return apierrors.IsForbidden(err) && lacksPermission.MatchString(err.Error())
}

// ChangesTooMuch reports whether the policy least-privilege has refused a write for a change that cagraft did not ask for.
func ChangesTooMuch(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cagraft may change only a bundle")
}
