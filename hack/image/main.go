// Command image puts static cagraft binaries into an OCI image, without a
// Docker daemon and without a base image, and publishes what installs it.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	reference := flag.String("name", "", "the image's registry, repository and tag")
	path := flag.String("tarball", "", "write this file, with the first binary, instead of pushing")
	version := flag.String("version", "", "the value of the version label")
	config := flag.String("config", "", "also push this folder's chart and manifests, beside the image")
	flag.Parse()
	if err := run(*reference, *path, *version, *config, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// run takes each binary as "architecture=path".
func run(reference, path, version, config string, binaries []string) error {
	// Strict, so that a name without a registry goes to no default one.
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("give the image as registry/repository:tag: %w", err)
	}
	if len(binaries) == 0 {
		return errors.New("give at least one architecture=path")
	}

	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, binary := range binaries {
		architecture, file, _ := strings.Cut(binary, "=")
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := build(file, platform, version)
		if err != nil {
			return err
		}
		if path != "" {
			fmt.Printf("Writing %s for %s to %s\n", tag, platform, path)
			return tarball.WriteToFile(path, tag, image)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}

	pinned, err := push(tag, index)
	if err != nil || config == "" {
		return err
	}
	return publish(os.DirFS(config), tag, pinned)
}

type pushable interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}

// push returns the tag with its digest.
func push(tag name.Tag, content pushable) (string, error) {
	digest, err := content.Digest()
	if err != nil {
		return "", err
	}
	if err := remote.Push(tag, content, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("cannot push %s; check the name, and log in to the registry: %w", tag, err)
	}
	pinned := tag.String() + "@" + digest.String()
	fmt.Println("Pushed", pinned)
	return pinned, nil
}

// build sets no time anywhere, so that equal binaries give equal digests.
func build(file string, platform v1.Platform, version string) (v1.Image, error) {
	binary, err := os.ReadFile(file) //nolint:gosec // the Makefile names it
	if err != nil {
		return nil, err
	}
	archive, err := pack(map[string][]byte{"cagraft": binary}, 0o555)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}

	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/cagraft"}, Cmd: []string{"run"}, User: "65532:65532",
			Labels: map[string]string{"org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
