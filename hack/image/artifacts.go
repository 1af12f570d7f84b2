package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"sigs.k8s.io/yaml"
)

// publish pushes the chart and the manifests, both with that image, beside its tag.
func publish(config fs.FS, tag name.Tag, image string) error {
	chart, manifests := map[string][]byte{}, map[string][]byte{}
	err := fs.WalkDir(config, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if inChart, found := strings.CutPrefix(file, "chart/"); found {
			chart["cagraft/"+inChart], err = fs.ReadFile(config, file)
		} else {
			manifests[file], err = fs.ReadFile(config, file)
		}
		return err
	})
	version := strings.TrimPrefix(tag.TagStr(), "v")
	err = errors.Join(err,
		replace(manifests, "manager/deployment.yaml", "registry.invalid/cagraft:unset", image),
		// Not in the values, which an upgrade with --reuse-values takes from the old chart.
		replace(chart, "cagraft/Chart.yaml", `cagraft.dev/image: ""`, "cagraft.dev/image: "+strconv.Quote(image)),
		replace(chart, "cagraft/Chart.yaml", "version: 0.1.0", "version: "+version+"\nappVersion: "+tag.TagStr()))
	if err != nil {
		return err
	}
	metadata, err := yaml.YAMLToJSON(chart["cagraft/Chart.yaml"])
	if err != nil {
		return err
	}

	folder := path.Dir(tag.RepositoryStr())
	return errors.Join(
		pushArtifact(tag.Repo(folder, "charts", "cagraft").Tag(version), chart,
			"application/vnd.cncf.helm.chart.content.v1.tar+gzip", static.NewLayer(metadata, "application/vnd.cncf.helm.config.v1+json")),
		pushArtifact(tag.Repo(folder, "cagraft-manifests").Tag(tag.TagStr()), manifests,
			"application/vnd.cncf.flux.content.v1.tar+gzip", static.NewLayer([]byte("{}"), "application/vnd.cncf.flux.config.v1+json")))
}

func replace(files map[string][]byte, file, old, replacement string) error {
	if bytes.Count(files[file], []byte(old)) != 1 {
		return fmt.Errorf("%s must have %q once, which is replaced in what is published", file, old)
	}
	files[file] = bytes.Replace(files[file], []byte(old), []byte(replacement), 1)
	return nil
}

// pack sets no time, and keeps one order.
func pack(files map[string][]byte, mode int64) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if err := writer.WriteHeader(&tar.Header{Name: file, Mode: mode, Size: int64(len(files[file]))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(files[file]); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return archive.Bytes(), err
}

func pushArtifact(tag name.Tag, files map[string][]byte, mediaType types.MediaType, config v1.Layer) error {
	archive, err := pack(files, 0o644)
	if err != nil {
		return err
	}
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err = writer.Write(archive)
	err = errors.Join(err, writer.Close())
	if err != nil {
		return err
	}
	content := static.NewLayer(zipped.Bytes(), mediaType)

	configDescriptor, configErr := partial.Descriptor(config)
	contentDescriptor, contentErr := partial.Descriptor(content)
	if err := errors.Join(configErr, contentErr, pushBlobs(tag.Repository, config, content)); err != nil {
		return err
	}
	raw, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: *configDescriptor, Layers: []v1.Descriptor{*contentDescriptor},
		Annotations: map[string]string{"org.opencontainers.image.version": tag.TagStr()},
	})
	if err == nil {
		_, err = push(tag, manifest(raw))
	}
	return err
}

func pushBlobs(repository name.Repository, blobs ...v1.Layer) (err error) {
	for _, blob := range blobs {
		err = errors.Join(err, remote.WriteLayer(repository, blob, remote.WithAuthFromKeychain(authn.DefaultKeychain)))
	}
	return err
}

// manifest is that of an artifact whose blobs are in the registry. The library's images cannot have Helm's config.
type manifest []byte

func (m manifest) RawManifest() ([]byte, error)        { return m, nil }
func (m manifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func (m manifest) Digest() (v1.Hash, error) {
	digest, _, err := v1.SHA256(bytes.NewReader(m))
	return digest, err
}
