package kit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const raceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

// Output runs a command and returns its standard output. An error has its
// standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), err
}

// pidSuffix names the file, beside a tether, that has its process id.
const pidSuffix = ".pid"

// tether wraps a program in a script that ends it when its parent is gone, as
// after a panic or a timeout of the tests.
func tether(dir, program string, env ...string) (string, error) {
	dir, err := os.MkdirTemp(dir, "tether-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(program))
	script := fmt.Sprintf(`#!/bin/sh
(while kill -0 $$; do kill -0 $PPID || kill -9 $$; sleep 1; done) >/dev/null 2>&1 &
echo $$ >"$0%s"
exec env %s '%s' "$@"
`, pidSuffix, strings.Join(env, " "), program)
	// A concurrent fork would inherit the open file, and make it busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, []byte(script), 0o700) //nolint:gosec // it is to be run
}

func tetheredPID(script string) (int, error) {
	recorded, err := os.ReadFile(script + pidSuffix)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(recorded)))
}

// Fetch returns the body of a page, whatever its status.
func Fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// Process is a program that runs beside the cluster.
type Process struct {
	cmd  *exec.Cmd
	log  lockedBuffer
	done chan struct{}
	// mayEnd is set once a test has asked for the end of the process, or about it.
	mayEnd atomic.Bool
}

// Start runs a program with a temporary directory of its own, and further environment variables.
func (c *Cluster) Start(program string, env []string, args ...string) (*Process, error) {
	script, err := tether(c.Dir, program)
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(script, args...), done: make(chan struct{})} //nolint:noctx // ended by Stop
	// kustomize-controller purges TMPDIR as it starts, which would hit its like on another cluster.
	p.cmd.Env = slices.Concat(os.Environ(), []string{"TMPDIR=" + filepath.Dir(script)}, env)
	p.cmd.Stdout, p.cmd.Stderr = &p.log, &p.log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	c.processes = append(c.processes, p)
	go func() {
		_ = p.cmd.Wait() // ExitCode has the outcome
		close(p.done)
	}()
	return p, nil
}

// StartCagraft runs the controller with no listeners and probes only on loopback, unless flags change that.
func (c *Cluster) StartCagraft(binary, kubeconfig, namespace string, flags ...string) (*Process, error) {
	return c.startCagraft(binary, nil, kubeconfig, namespace, flags)
}

func (c *Cluster) startCagraft(binary string, env []string, kubeconfig, namespace string, flags []string) (*Process, error) {
	env = append(env, "KUBECONFIG="+kubeconfig, "RUNTIME_NAMESPACE="+namespace, raceOptions)
	return c.Start(binary, env, append([]string{"run", "--metrics-addr=0", "--health-addr=0", LoopbackOnly}, flags...)...)
}

// Log returns all that the process has printed.
func (p *Process) Log() string { return p.log.String() }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} {
	p.mayEnd.Store(true)
	return p.done
}

// Died reports whether the process has ended although no test expected that.
func (p *Process) Died() bool {
	select {
	case <-p.done:
		return !p.mayEnd.Load()
	default:
		return false
	}
}

// ExitCode waits for the process to end. It is -1 after a fatal signal.
func (p *Process) ExitCode() int {
	<-p.Done()
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	if !p.Died() {
		p.mayEnd.Store(true)
	}
	_ = p.cmd.Process.Signal(signal)
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop ends the process as the kubelet would.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
		return nil
	case <-time.After(45 * time.Second):
		p.Kill()
		return errors.New("the process ignored SIGTERM")
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
