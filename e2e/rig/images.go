//go:build e2e || bench

package rig

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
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

// images returns an archive of the two images that a kubelet needs to run
// kubeadm's etcd manifest unchanged.
func (r *Rig) images() string {
	t := r.t
	t.Helper()
	path := filepath.Join(r.Dir, "images.tar")
	if _, err := os.Stat(path); err != nil {
		sandboxtest.Check(t, os.WriteFile(path, imageArchive(t,
			containerImage{"pause", pauseImage, sandboxtest.Build(t, "./e2e/rig/pause")},
			containerImage{"etcd", r.Machines()[0].manifest(EtcdManifest).Spec.Containers[0].Image, sandboxtest.Tool(t, r.opts.Etcd)},
		), 0o600))
	}
	return path
}

// containerImage has one program, in /bin under that name.
type containerImage struct{ name, tag, program string }

// imageArchive returns the images as docker save writes them.
func imageArchive(t testing.TB, images ...containerImage) []byte {
	t.Helper()
	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	var manifest []entry
	files := fstest.MapFS{}
	for _, image := range images {
		layer := image.layer(t)
		files[image.name+".tar"] = &fstest.MapFile{Data: layer}
		files[image.name+".json"] = &fstest.MapFile{Data: fmt.Appendf(nil,
			`{"os": "linux", "architecture": %q, "config": {"Env": ["PATH=/bin"], "Cmd": [%q]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
			runtime.GOARCH, image.name, sha256.Sum256(layer))}
		manifest = append(manifest, entry{Config: image.name + ".json", RepoTags: []string{image.tag}, Layers: []string{image.name + ".tar"}})
	}
	data, err := json.Marshal(manifest)
	sandboxtest.Check(t, err)
	files["manifest.json"] = &fstest.MapFile{Data: data}
	return archive(t, files)
}

// layer holds the program and, if it names one, its loader: Kubernetes' servers
// use no library, but are position independent.
func (image containerImage) layer(t testing.TB) []byte {
	t.Helper()
	executable := func(path string) *fstest.MapFile {
		data, err := os.ReadFile(path)
		sandboxtest.Check(t, err)
		return &fstest.MapFile{Data: data, Mode: 0o755}
	}
	program := executable(image.program)
	files := fstest.MapFS{"bin/" + image.name: program}
	parsed, err := elf.NewFile(bytes.NewReader(program.Data))
	sandboxtest.Check(t, err)
	for _, segment := range parsed.Progs {
		if segment.Type == elf.PT_INTERP {
			loader := string(program.Data[segment.Off : segment.Off+segment.Filesz-1])
			files[loader[1:]] = executable(loader)
		}
	}
	return archive(t, files)
}

func archive(t testing.TB, files fstest.MapFS) []byte {
	t.Helper()
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	sandboxtest.Check(t, w.AddFS(files))
	sandboxtest.Check(t, w.Close())
	return buf.Bytes()
}
