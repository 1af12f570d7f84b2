//go:build linux

package main

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
)

func makeImage(t *testing.T, variables ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "make", append([]string{"-C", "../..", "image", "VERSION=v0.0.0-test"}, variables...)...).CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), string(out))
}

// runInside unpacks the image, and runs its entry point with nothing else in sight.
func runInside(t *testing.T, image v1.Image, args ...string) string {
	t.Helper()
	g, root := NewWithT(t), t.TempDir()
	g.Expect(validate.Image(image)).To(Succeed())
	config, err := image.ConfigFile()
	g.Expect(config, err).To(HaveField("Config.User", "65532:65532"))

	files := tar.NewReader(mutate.Extract(image))
	header, err := files.Next()
	g.Expect(err).NotTo(HaveOccurred())
	content, err := io.ReadAll(files)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(filepath.Join(root, filepath.Base(header.Name)), content, header.FileInfo().Mode())).To(Succeed())
	g.Expect(files.Next()).Error().To(MatchError(io.EOF), "there is only the binary")

	cmd := exec.CommandContext(t.Context(), config.Config.Entrypoint[0], args...)
	cmd.Dir, cmd.Env = "/", []string{}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: 65532, Gid: 65532}}
	} else {
		t.Log("only root can confine it, so it runs from the unpacked folder")
		cmd.Path = filepath.Join(root, cmd.Path)
	}
	out, err := cmd.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
	return string(out)
}

func TestPushPullAndRun(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(strings.TrimPrefix(server.URL, "http://") + "/cagraft:test")
	g.Expect(err).NotTo(HaveOccurred())

	makeImage(t, "IMAGE="+tag.String())

	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		g.Expect(err).NotTo(HaveOccurred())
		if architecture == runtime.GOARCH {
			g.Expect(runInside(t, image, "version")).To(HavePrefix("cagraft v0.0.0-test"))
		}
	}
}

func TestTarball(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "image.tar")

	makeImage(t, "IMAGE=", "TARBALL="+path)

	image, err := tarball.ImageFromPath(path, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(runInside(t, image, "version")).To(HavePrefix("cagraft v0.0.0-test"))
}

func TestANameWithoutARegistryIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "image.tar")
	NewWithT(t).Expect(run("cagraft", path, "", "", nil)).To(MatchError(ContainSubstring("registry/repository:tag")))
}
