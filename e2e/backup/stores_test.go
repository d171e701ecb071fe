//go:build e2e

package backup_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/quorate-etcd/quorate/e2e/rig"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

type directory string

func newDirectory(t *testing.T) store { return inDirectory(filepath.Join(t.TempDir(), "my backups")) }

func inDirectory(path string) store { return store{files: directory(path), location: path} }

// smallDisk mounts a filesystem of that size, such as "1m".
func smallDisk(t *testing.T, size string) string {
	t.Helper()
	dir := t.TempDir()
	rig.Configure(t, fmt.Sprintf("mount -t tmpfs -o size=%s small %q", size, dir))
	t.Cleanup(func() { rig.Configure(t, fmt.Sprintf("umount %q", dir)) })
	return dir
}

func (d directory) names(t *testing.T) (names []string) {
	st.Check(t, fs.WalkDir(os.DirFS(string(d)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (d directory) read(t *testing.T, name string) string {
	return st.ReadFile(t, filepath.Join(string(d), name))
}

func (d directory) write(t *testing.T, name, content string) {
	st.WriteFile(t, filepath.Join(string(d), name), content)
}

func (d directory) remove(t *testing.T, name string) {
	st.Check(t, os.Remove(filepath.Join(string(d), name)))
}

const prefix = "prod/"

var shared struct {
	sync.Mutex
	server *rig.S3
}

// s3 returns the one server. Its files end with the tests' namespaces.
func s3(t *testing.T) *rig.S3 {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = rig.StartS3(t, "/dev/shm/minio")
	}
	return shared.server
}

type bucket struct {
	*rig.S3
	name string
}

var buckets atomic.Int32

func newBucket(t *testing.T) store { return inBucket(t, fmt.Sprint("bucket-", buckets.Add(1))) }

func inBucket(t *testing.T, name string) store {
	t.Helper()
	b := bucket{s3(t), name}
	st.Check(t, b.MakeBucket(st.Context(t), name, minio.MakeBucketOptions{}))
	t.Cleanup(func() {
		st.Check(t, b.RemoveBucketWithOptions(context.Background(), name, minio.RemoveBucketOptions{ForceDelete: true}))
	})
	return store{user{b.Env()}, b, "s3://" + name + "/" + strings.TrimSuffix(prefix, "/")}
}

func (b bucket) names(t *testing.T) (names []string) {
	for object := range b.ListObjectsIter(st.Context(t), b.name, minio.ListObjectsOptions{Recursive: true}) {
		st.Check(t, object.Err)
		names = append(names, strings.TrimPrefix(object.Key, prefix))
	}
	return names
}

func (b bucket) read(t *testing.T, name string) string {
	object, err := b.GetObject(st.Context(t), b.name, prefix+name, minio.GetObjectOptions{})
	st.Check(t, err)
	defer object.Close()
	data, err := io.ReadAll(object)
	st.Check(t, err)
	return string(data)
}

func (b bucket) write(t *testing.T, name, content string) {
	_, err := b.PutObject(st.Context(t), b.name, prefix+name, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	st.Check(t, err)
}

func (b bucket) remove(t *testing.T, name string) {
	st.Check(t, b.RemoveObject(st.Context(t), b.name, prefix+name, minio.RemoveObjectOptions{}))
}

// A meddler gets each request on its way to MinIO, and may pass it on.
type meddler func(w http.ResponseWriter, r *http.Request, onward http.Handler)

// through returns the same bucket, reached by a proxy.
func (s store) through(t *testing.T, meddle meddler) store {
	onward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: rig.S3Address})
	onward.Transport, onward.ErrorLog = s3(t).Transport, log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, onward) }))
	t.Cleanup(proxy.Close)
	s.user = s.with("AWS_ENDPOINT_URL=" + proxy.URL)
	return s
}
