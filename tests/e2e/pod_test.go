//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/tests/kit"
)

// runPod stands in for the kubelet. It pulls the Deployment's image, and runs it
// in its own read-only root, as that user or else the image's, with only what a pod is given.
func runPod(s *kit.Scenario, user int) {
	pod, root := s.InstalledPod(kit.Namespace), s.T.TempDir()
	container := pod.Containers[0]
	s.Expect(pod.SecurityContext).To(And(HaveField("RunAsUser", BeNil()), HaveField("RunAsGroup", BeNil()), HaveField("RunAsNonRoot", HaveValue(BeTrue()))))
	env := []string{"CRANE=" + kit.Root("bin", "crane"), "IMAGE=" + container.Image, "PLATFORM=linux/" + runtime.GOARCH}
	s.Expect(shell(s.T, root, `"$CRANE" export --platform "$PLATFORM" "$IMAGE" - | tar -xp && stat -c '%n %a' *`, env...)).To(Equal("cagraft 555"))
	var image struct {
		Config struct {
			User       string
			Entrypoint []string
		}
	}
	s.Expect(json.Unmarshal([]byte(shell(s.T, root, `"$CRANE" config --platform "$PLATFORM" "$IMAGE"`, env...)), &image)).To(Succeed())
	group := 0
	if user == 0 {
		// The kubelet can hold only a number against runAsNonRoot.
		s.Expect(fmt.Sscanf(image.Config.User, "%d:%d", &user, &group)).To(Equal(2))
		s.Expect(user).NotTo(BeZero())
	}

	account, secrets := s.Account(kit.Namespace), filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	s.Expect(os.MkdirAll(secrets, 0o700)).To(Succeed())
	for file, content := range map[string]string{"token": account.BearerToken, "ca.crt": string(account.CAData), "namespace": kit.Namespace} {
		s.Expect(os.WriteFile(filepath.Join(secrets, file), []byte(content), 0o400)).To(Succeed())
	}
	shell(s.T, root, "chmod -R a-w .")
	s.T.Cleanup(func() { s.Expect(exec.CommandContext(s.Ctx, "chmod", "-R", "u+w", root).Run()).To(Succeed()) })
	server, err := url.Parse(account.Host)
	s.Expect(err).NotTo(HaveOccurred())
	log, err := os.Create(filepath.Join(s.T.TempDir(), "log"))
	s.Expect(err).NotTo(HaveOccurred())
	defer log.Close()

	// It shares the machine's network, so its ports and probes are kept to loopback.
	addresses := map[string]string{"health": s.FreeAddress(), "metrics": s.FreeAddress()}
	cmd := exec.CommandContext(s.Ctx, image.Config.Entrypoint[0],
		slices.Concat(container.Args, []string{"--health-addr=" + addresses["health"], "--metrics-addr=" + addresses["metrics"], kit.LoopbackOnly})...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.Env = []string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	downward := map[string]string{"RUNTIME_NAMESPACE": kit.Namespace, "GOMEMLIMIT": fmt.Sprint(container.Resources.Limits.Memory().Value())}
	for _, variable := range container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value+downward[variable.Name])
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot: root, Pdeathsig: syscall.SIGKILL, Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: group, HostID: os.Getegid(), Size: 1}},
	}
	s.Expect(cmd.Start()).To(Succeed(), "the test needs user namespaces")
	s.T.Cleanup(func() {
		s.Expect(cmd.Process.Signal(syscall.SIGTERM)).To(Succeed())
		exit := cmd.Wait()
		printed, err := os.ReadFile(log.Name())
		s.Expect(exit, err).To(Succeed(), string(printed))
	})

	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		s.Eventually(kit.Fetch).WithArguments(s.Ctx, "http://"+addresses[probe.HTTPGet.Port.String()]+probe.HTTPGet.Path).Should(Equal("ok"))
	}
	markAvailable(s)
}

// markAvailable stands in for the Deployment's controller.
func markAvailable(s *kit.Scenario) {
	var deployment appsv1.Deployment
	s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Namespace: kit.Namespace, Name: "cagraft"}, &deployment)).To(Succeed())
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: deployment.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	s.Expect(s.Cluster.Status().Update(s.Ctx, &deployment)).To(Succeed())
}
