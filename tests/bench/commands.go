package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

var commandFleets = []fleet{{targets: 200, injections: 50}, {targets: 2000, injections: 500}}

// timedCommands begin with kubectl's list of the same objects, for comparison.
var timedCommands = []struct {
	row  string
	args []string
}{
	{"`kubectl get -o json` of the targets and CAInjections", []string{"kubectl", "get", "crds,validatingwebhookconfigurations,cainjections", "-A", "-o", "json"}},
	{"`cagraft check`", []string{"cagraft", "check"}},
	{"`cagraft list`", []string{"cagraft", "list"}},
	{"`cagraft explain` of one target", []string{"cagraft", "explain", "validating/" + kit.App{Namespace: namespace, Name: "bench"}.Part(0).Ref(target.Validating).Name}},
	{"`cagraft explain` of one webhook's name", []string{"cagraft", "explain", kit.Hook("a")}},
}

func commandColumns() (columns []string) {
	for _, f := range commandFleets {
		columns = append(columns, fmt.Sprintf("%d targets in %d CAInjections", f.targets, f.injections))
	}
	return columns
}

// commands times the command line on clusters where the controller has done its work.
func commands(ctx context.Context, r results, ours subject) {
	for i, f := range commandFleets {
		column := commandColumns()[i]
		progress("commands on %s", column)
		sideBySide(ctx, []subject{ours.with("--guard")}, f, 0, func(lanes []lane) {
			for range 5 {
				for _, c := range timedCommands {
					r.add(c.row, column, lanes[0].timeCommand(c.args))
				}
			}
		})
	}
}

func (l *lab) timeCommand(args []string) float64 {
	programs := map[string]string{"cagraft": kit.Root("bin", "cagraft"), "kubectl": l.Tool("kubectl")}
	command := exec.CommandContext(l.ctx, programs[args[0]], append(args[1:], "--kubeconfig", l.Kubeconfig)...)
	command.Env = append(os.Environ(), "KUBECACHEDIR="+l.dir)
	began := time.Now()
	output, err := command.CombinedOutput()
	if err != nil {
		check(fmt.Errorf("%v: %w: %s", args, err, output))
	}
	return time.Since(began).Seconds()
}
