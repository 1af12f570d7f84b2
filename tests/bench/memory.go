package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"cagraft.dev/cagraft/tests/kit"
)

// memory measures each subject's peak, on an empty cluster and on a crowded one.
func memory(ctx context.Context, r results, subjects ...subject) {
	l := newLab(ctx)
	defer l.close()
	l.prepare()
	l.deployTargets("one", 0, fleet{targets: 1, injections: 1})
	measure := func(row string) {
		for _, s := range subjects {
			progress("%s: %s", s.name, row)
			for range 3 {
				p := l.startWithCA(s, 0, "one", 1)
				time.Sleep(quietFor)
				r.add(row, s.name, peakMiB(p))
				p.Kill()
			}
			progress("%s: %s", s.name, r[cell{row, s.name}])
		}
	}
	measure(emptyMemory)

	progress("creating 200 large CRDs and 2,000 Secrets")
	var manifests []string
	for i := range 200 {
		manifests = append(manifests, enlarge(kit.App{Name: "large"}.Part(i).CRD("")))
	}
	for i := range 2000 {
		manifests = append(manifests, l.app.Secret(fmt.Sprint("unrelated-", i), strings.Repeat("x", 4096)))
	}
	l.deploy(manifests...)
	measure(crowdedMemory)
}

// enlarge gives a CRD 195 kB of schema.
func enlarge(crd string) string {
	var properties strings.Builder
	for i := 0; properties.Len() < 195_000/2; i++ { // in each of two versions
		fmt.Fprintf(&properties, `"field%d":{"type":"string","description":%q},`, i, strings.Repeat("What this field is for. ", 8))
	}
	return strings.ReplaceAll(crd, "x-kubernetes-preserve-unknown-fields: true", "properties: {"+properties.String()+"}")
}
