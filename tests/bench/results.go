package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/tests/kit"
)

// The rows of the comparison.
const (
	crowdedMemory     = "Peak memory beside 200 large CRDs and 2,000 Secrets (MiB)"
	emptyMemory       = "Peak memory on an empty cluster (MiB)"
	requestsPerTarget = "Requests for each of 200 targets when the CA changes"
	allTargets        = "Until all 200 hold the new CA (s)"
	allTargetsByPatch = "The same, with cagraft in patch mode (s)"
	allTargetsFarAway = "The same, with 25 ms of round trip (s)"
	oneTarget         = "From a source change to one target (ms)"
	restartWrites     = "Writes at a restart with nothing to do"
	idleWrites        = "Writes while idle, and while unrelated objects change"
)

var rows = []string{crowdedMemory, emptyMemory, requestsPerTarget, allTargets, allTargetsByPatch, allTargetsFarAway, oneTarget, restartWrites, idleWrites}

type cell struct{ row, column string }

// samples are the measurements of one cell, or a note in their place.
type samples struct {
	values []float64
	note   string
}

type results map[cell]samples

func (r results) add(row, column string, value float64) {
	r[cell{row, column}] = samples{values: append(r[cell{row, column}].values, value)}
}

func (r results) note(row, note string) { r[cell{row, "note"}] = samples{note: note} }

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s.values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func number(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func (s samples) String() string {
	if s.values == nil {
		return ""
	}
	if low, high := number(slices.Min(s.values)), number(slices.Max(s.values)); low != high {
		return fmt.Sprintf("%s (%s to %s)", number(s.median()), low, high)
	}
	return number(s.median())
}

// compared returns the rows that were measured.
func (r results) compared(rows []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return r[cell{row, "cagraft"}].values == nil })
}

func (r results) ratios(rows []string) (lines [][]string) {
	for _, row := range r.compared(rows) {
		peer, ours, ratio := r[cell{row, "cainjector"}], r[cell{row, "cagraft"}], ""
		if peer.median() > 0 {
			ratio = fmt.Sprintf("%.2f", ours.median()/peer.median())
		}
		lines = append(lines, []string{row, peer.String(), ours.String(), ratio})
	}
	return lines
}

// tables returns the tables of each block of the docs, which is empty if it was not measured.
func (r results) tables() map[string]string {
	var windows [][]string
	for _, run := range [][2]string{{allTargets, "On loopback"}, {allTargetsByPatch, "In patch mode"}, {allTargetsFarAway, "With 25 ms of round trip"}} {
		if note := r[cell{run[0], "note"}].note; note != "" {
			windows = append(windows, []string{run[1], note})
		}
	}
	var scaled, shared, probed, filled, keyed, migrated, timed [][]string
	for _, count := range migrationCounts {
		migrated = r.appendRow(migrated, migrationRow(count, controllerManager), "time", "rate", "memory")
		migrated = r.appendRow(migrated, migrationRow(count, "cagraft"), "time", "rate", "memory")
	}
	for _, row := range fillRows {
		filled = r.appendRow(filled, row, fillColumns...)
	}
	for _, count := range keyCounts {
		keyed = r.appendRow(keyed, keyRow(count), "time", "requests", "memory")
	}
	for _, c := range probeCases {
		probed = r.appendRow(probed, c.name, "handshakes", "requests", "cpu", "memory")
	}
	for _, c := range slices.Concat(scaleCases...) {
		scaled = r.appendRow(scaled, c.String(), "time", "ratio", "cpu", "server", "memory")
	}
	for _, c := range timedCommands {
		timed = r.appendRow(timed, c.row, commandColumns()...)
	}
	for _, n := range neighbourhoods {
		shared = r.appendRow(shared, n.name, "busy", "time", "event", "cpu", "memory")
	}
	return map[string]string{
		"memory,speed": table(r.ratios(rows), "Median (range)", "cainjector", "cagraft", "Ratio") +
			table(windows, "cagraft's window between write and release", ""),
		"migration": table(migrated, "Median (range)", "Until the old version is gone (s)", "Requests each second", "Peak memory (MiB)"),
		"fill":      table(filled, append([]string{"A deploy (ms)"}, fillColumns...)...),
		"keys":      table(keyed, "Namespaces", "Until all hold a new CA (s)", "Requests for each", "Peak memory (MiB)"),
		"probes":    table(probed, "2,000 targets", "Handshakes", "Requests", "cagraft's CPU time (s)", "Peak memory (MiB)"),
		"guard":     table(r.ratios(guardRows), "Median (range)", "cainjector", "cagraft with the guard", "Ratio"),
		"scale":     table(scaled, "When the CA changes", "Until all hold it (s)", "Ratio", "The injector's CPU time (s)", "The API server's CPU time (s)", "Peak memory (MiB)"),
		"commands":  table(timed, append([]string{"Median (range), in seconds"}, commandColumns()...)...),
		"tenants": table(shared, "A tenant's CAInjections", "The neighbour's new CA, just after (s)", "Later (s)", "With its status and event (s)",
			"cagraft's CPU time for it (s)", "Peak memory (MiB)"),
	}
}

// appendRow adds a row, if it was measured.
func (r results) appendRow(rows [][]string, name string, columns ...string) [][]string {
	if r[cell{name, columns[0]}].values == nil {
		return rows
	}
	row := []string{name}
	for _, column := range columns {
		row = append(row, r[cell{name, column}].String())
	}
	return append(rows, row)
}

// table is empty for a stage that did not run.
func table(rows [][]string, header ...string) string {
	if len(rows) == 0 {
		return ""
	}
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	var out strings.Builder
	out.WriteString("\n" + line(header) + strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		out.WriteString(line(row))
	}
	return out.String()
}

// publish rewrites the blocks of the docs whose stages have all run.
func (r results) publish(stages []string) {
	for block, tables := range r.tables() {
		if !sets.New(stages...).HasAll(strings.Split(block, ",")...) {
			continue
		}
		path := kit.Root("docs", "reference", "performance.md")
		if block == "tenants" {
			path = kit.Root("tests", "bench", "README.md")
		}
		page := string(must(os.ReadFile(path)))
		begin, end := "<!-- make bench: "+block+" -->", "<!-- end -->"
		before, rest, _ := strings.Cut(page, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			check(fmt.Errorf("%s lacks the mark %s", path, begin))
		}
		check(os.WriteFile(path, []byte(before+begin+tables+end+after), 0o600))
		if block == "memory,speed" {
			check(os.WriteFile(kit.Root("docs", "reference", "performance.svg"), []byte(r.chart()), 0o600))
		}
	}
}
