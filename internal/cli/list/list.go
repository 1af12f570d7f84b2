// Package list makes one table of all slots of a cluster.
package list

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/cli/output"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// Options say which slots to list.
type Options struct {
	diagnosis.Filter
	// Trusting, unless it is empty, leaves out each slot that trusts none of these CAs.
	Trusting bundle.Bundle
}

// Report is the outcome of listing.
type Report struct {
	Slots []Slot `json:"slots"`
	// Notes say what could not be found out.
	Notes diagnosis.Notes `json:"notes,omitempty"`
	// Wide adds columns to the table.
	Wide bool `json:"-"`
}

// Slot is a row.
type Slot struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Slot is the name of the webhook, or the key.
	Slot     string                 `json:"slot,omitempty"`
	Server   string                 `json:"server,omitempty"`
	ServedBy string                 `json:"servedBy,omitempty"`
	Verified metav1.ConditionStatus `json:"verified"`
	Reason   string                 `json:"reason"`
	Message  string                 `json:"message"`
	// Expires is the earliest expiry among the slot's CAs and its server's certificates.
	Expires    metav1.Time      `json:"expires,omitzero"`
	CAs        int              `json:"cas"`
	Mark       target.MarkState `json:"mark,omitempty"`
	DeployedBy string           `json:"deployedBy,omitempty"`

	short string
}

// List fails if a kind cannot be read, since an empty list must prove that no slot trusts a CA.
func List(ctx context.Context, c client.Client, o Options) (*Report, error) {
	r := &Report{Slots: []Slot{}}
	cluster := diagnosis.Cluster{Client: c, Note: r.Notes.Add}
	if err := cluster.Read(ctx); err != nil {
		r.Notes.Add("not all CAInjections could be read: %v", err)
	}
	for _, kind := range o.Kinds {
		err := o.Each(ctx, c, kind, func(t *target.Target) {
			for _, slot := range t.Slots {
				if d := cluster.Diagnose(ctx, t, slot); o.shows(d) {
					r.add(d)
				}
			}
		})
		switch {
		case apierrors.IsNotFound(err) && kind.Optional, apierrors.IsForbidden(err) && kind.Keyed:
			r.Notes.Add("kind %s was not listed: %v", kind.Name, err)
		case err != nil:
			return r, fmt.Errorf("cannot list kind %s; get permission to list it, or leave the kind out with --kind: %w", kind.Name, err)
		}
	}
	// Any verdict that is not False is no problem, and ranks alike.
	slices.SortStableFunc(r.Slots, func(a, b Slot) int {
		if a.Verified != metav1.ConditionFalse && b.Verified != metav1.ConditionFalse {
			return 0
		}
		return verify.Compare(a.Reason, b.Reason)
	})
	return r, nil
}

func trustsNothing(d diagnosis.Diagnosis) bool {
	return !slices.ContainsFunc(d.Trusted.Certificates(), func(c bundle.Certificate) bool { return !c.Expired(time.Now()) })
}

func (o Options) shows(d diagnosis.Diagnosis) bool {
	return o.Trusting.Empty() || slices.ContainsFunc(o.Trusting.Certificates(), d.Trusted.HasKeyOf)
}

func (r *Report) add(d diagnosis.Diagnosis) {
	s := Slot{
		Kind: d.Kind.Name, Namespace: d.Target.Namespace, Name: d.Target.Name, Slot: d.Name, ServedBy: d.ServedBy,
		Verified: verify.Status(d.Verdict.Reason), Reason: d.Verdict.Reason, Message: d.Verdict.Message,
		Expires: metav1.NewTime(deadline.Earliest(d.Trusted.NearestExpiry(), d.Verdict.NotAfter)), CAs: len(d.Trusted.Certificates()),
		Mark: d.Mark.State, DeployedBy: d.Target.Origin().String(), short: d.Kind.Short,
	}
	// A bundle without a valid CA fails every call, so no probe is needed.
	if !d.Verdict.Fails() && trustsNothing(d) {
		if problem, message := diagnosis.BundleProblem(d.Slot, time.Now(), 0); problem != "" {
			s.Verified, s.Reason, s.Message = metav1.ConditionFalse, string(problem), message
		}
	}
	if d.ServerName() != "" {
		s.Server = d.HostPort()
	}
	if d.Absence != "" {
		r.Notes.Add("%s", d.Absence)
	}
	r.Slots = append(r.Slots, s)
}

// Write prints nothing for an empty list, as kubectl does.
func (r *Report) Write(p *output.Page) {
	if len(r.Slots) == 0 {
		return
	}
	const narrow = 6
	rows := [][]string{{"TARGET", "SLOT", "SERVER", "SERVED BY", "VERDICT", "EXPIRES", "CAS", "MARK", "DEPLOYED BY", "MESSAGE"}}
	for _, s := range r.Slots {
		var expires string
		if !s.Expires.IsZero() {
			expires = s.Expires.UTC().Format(time.DateOnly)
		}
		rows = append(rows, []string{
			path.Join(s.short, s.Namespace) + "/" + s.Name, s.Slot, s.Server, s.ServedBy, s.Reason, expires, strconv.Itoa(s.CAs), string(s.Mark), s.DeployedBy, s.Message,
		})
	}
	for i := range rows {
		if !r.Wide {
			rows[i] = rows[i][:narrow]
		}
	}
	p.Columns(rows)
}
