package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// upgrade applies a manifest as Flux does.
const upgrade = "apply --server-side --field-manager=" + kit.Deployer + " -f -"

type story struct {
	cluster *kit.Cluster
	app     kit.App
	ca      testcert.Cert
}

// step is one kubectl command, and a text that its output must have.
type step struct {
	heading string
	// before, if set, prepares the step.
	before  func() error
	command string
	// file names stdin in the command as it is shown.
	file, stdin string
	want        string
	fails       bool
	// settles allows for the moment that the API server takes to load a change.
	settles bool
	// quiet leaves out an output that is long.
	quiet bool
}

func (s story) tell(ctx context.Context) error {
	app := s.app
	legacy := kit.App{Namespace: "legacy-system", Name: "legacy"}
	setup := kit.Docs(app.NamespaceManifest(), app.Service(), app.Secret("webhook-tls", s.ca.PEM()),
		app.Webhooks(target.Validating, "validate"), app.Target(target.CRD), legacy.Target(target.CRD))
	if err := s.cluster.Deploy(ctx, kit.Deployer, setup); err != nil {
		return err
	}
	if err := s.cluster.Deploy(ctx, "cainjector", legacy.Injected(target.CRD, s.ca.PEM())); err != nil {
		return err
	}

	const request = "create --dry-run=server -f -"
	injection := app.CAInjection("widgets", "sources:\n  - secret: {name: webhook-tls}\ntargets:\n  - service: widget-webhook")
	steps := []step{
		{heading: "The API server does not trust the webhook yet.",
			command: request, file: "gadget.yaml", stdin: app.Gadget(), want: "x509", fails: true, settles: true},
		{heading: "A CAInjection gives it the CA.\n\n" + indent(injection),
			command: "apply -f -", file: "cainjection.yaml", stdin: injection, want: "created"},
		{command: "-n widget-system wait --for=condition=Ready cainj/widgets", want: "condition met"},
		{command: "-n widget-system get cainj", want: "into 2 targets"},
		{heading: "The same request passes.",
			command: request, file: "gadget.yaml", stdin: app.Gadget(), want: "created", settles: true},
		{heading: "A release drops a CRD's conversion webhook. Where an ordinary injector owns caBundle, it is rejected.",
			command: upgrade, file: "crd-without-conversion.yaml", stdin: legacy.CRD(""), want: "spec.conversion.strategy: Required value", fails: true},
		{heading: "Where cagraft injected it, nobody owns caBundle, and the same release passes.",
			command: "get crd " + app.Ref(target.CRD).Name + " -o jsonpath={.spec.conversion.webhook.clientConfig.caBundle}", want: "LS0tLS1CRUdJTiBDRVJU"},
		{command: upgrade, file: "crd-without-conversion.yaml", stdin: app.CRD(""), want: "serverside-applied"},
	}
	if s.cluster.HasLeastPrivilege() {
		further, err := s.upgradeCertManager(ctx)
		if err != nil {
			return err
		}
		steps = append(steps, further...)
	} else {
		defer fmt.Printf("\nThe upgrade of cert-manager is not shown: it needs Kubernetes 1.30, and this is %s.\n", s.cluster.Version)
	}
	if s.cluster.HasPolicies() {
		policies, err := s.cluster.Policies(ctx, "guard")
		if err != nil {
			return err
		}
		steps = append(steps,
			step{heading: "With the guard, a release may even ship the placeholder 'caBundle: Cg=='. The request still passes.",
				command: "apply -f -", file: "guard.yaml", stdin: policies, want: "cagraft-guard-webhook", quiet: true},
			step{command: "-n widget-system wait --for=condition=Guarded cainj/widgets", want: "condition met"},
			step{command: upgrade, file: "webhook-with-placeholder.yaml", stdin: app.WithBundle("\n").Webhooks(target.Validating, "validate"), want: "serverside-applied"},
			step{command: request, file: "gadget.yaml", stdin: app.Gadget(), want: "created"})
	} else {
		defer fmt.Printf("\nThe guard is not shown: it needs Kubernetes 1.36, and this is %s.\n", s.cluster.Version)
	}
	headings := 0
	for _, next := range steps {
		if next.heading != "" {
			headings++
			fmt.Printf("\n%d. %s\n\n", headings, next.heading)
		}
		if err := s.show(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

func (s story) show(ctx context.Context, next step) error {
	if next.before != nil {
		if err := next.before(); err != nil {
			return err
		}
	}
	fmt.Println(indent("$ kubectl " + strings.Replace(next.command, "-f -", "-f "+next.file, 1)))

	var out string
	var asExpected bool
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		var err error
		out, err = s.cluster.Kubectl(ctx, next.stdin, strings.Fields(next.command)...)
		if err != nil {
			out = strings.TrimPrefix(err.Error(), "kubectl: exit status 1: ")
		}
		asExpected = (err != nil) == next.fails && strings.Contains(out, next.want)
		return asExpected || !next.settles, nil
	})
	if !strings.Contains(out, " ") && len(out) > 60 {
		out = out[:60] + "..."
	}
	if !next.quiet || !asExpected {
		fmt.Println(indent(out))
	}
	if err != nil || !asExpected {
		return fmt.Errorf("expected %q from 'kubectl %s'", next.want, next.command)
	}
	return nil
}

func indent(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    ")
}
