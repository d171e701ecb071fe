//go:build e2e || bench

package rig

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

const pauseImage = "rig.invalid/pause:1"

// images returns an archive, as docker save writes them, of the two images that
// a kubelet needs to run kubeadm's etcd manifest unchanged.
func (r *Rig) images() string {
	t := r.t
	t.Helper()
	path := filepath.Join(r.Dir, "images.tar")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	var manifest []entry
	files := fstest.MapFS{}
	for _, image := range []struct{ name, tag, program string }{
		{"pause", pauseImage, sandboxtest.Build(t, "./e2e/rig/pause")},
		{"etcd", r.Machines()[0].manifest(EtcdManifest).Spec.Containers[0].Image, sandboxtest.Tool(t, r.opts.Etcd)},
	} {
		program, err := os.ReadFile(image.program)
		sandboxtest.Check(t, err)
		layer := archive(t, fstest.MapFS{"bin/" + image.name: {Data: program, Mode: 0o755}})
		files[image.name+".tar"] = &fstest.MapFile{Data: layer}
		files[image.name+".json"] = &fstest.MapFile{Data: fmt.Appendf(nil,
			`{"os": "linux", "architecture": %q, "config": {"Env": ["PATH=/bin"], "Cmd": [%q]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
			runtime.GOARCH, image.name, sha256.Sum256(layer))}
		manifest = append(manifest, entry{Config: image.name + ".json", RepoTags: []string{image.tag}, Layers: []string{image.name + ".tar"}})
	}
	data, err := json.Marshal(manifest)
	sandboxtest.Check(t, err)
	files["manifest.json"] = &fstest.MapFile{Data: data}
	sandboxtest.Check(t, os.WriteFile(path, archive(t, files), 0o600))
	return path
}

func archive(t testing.TB, files fstest.MapFS) []byte {
	t.Helper()
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	sandboxtest.Check(t, w.AddFS(files))
	sandboxtest.Check(t, w.Close())
	return buf.Bytes()
}
