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
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/quorate-etcd/quorate/e2e/rig"
	"github.com/quorate-etcd/quorate/internal/sandbox"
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

// The keys are those of docs/backup.md.
const (
	accessKey = "EXAMPLE-KEY"
	secretKey = "EXAMPLE-SECRET"
	s3Address = "127.0.0.1:9000"
	prefix    = "prod/"
)

// An s3Server is MinIO, with a CA of its own.
type s3Server struct {
	*minio.Client
	caFile    string
	transport *http.Transport
}

var shared struct {
	sync.Mutex
	server *s3Server
}

// s3 returns the one server. It and its files end with the tests' namespaces.
func s3(t *testing.T) *s3Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server != nil {
		return shared.server
	}
	dir, err := os.MkdirTemp("/dev/shm", "minio")
	st.Check(t, err)
	pki, err := sandbox.NewPKI(filepath.Join(dir, "pki"))
	st.Check(t, err)
	pair, err := pki.Issue(sandbox.CertSpec{CommonName: "minio", Hosts: []string{"127.0.0.1"}})
	st.Check(t, err)
	st.WriteFile(t, filepath.Join(dir, "certs", "public.crt"), st.ReadFile(t, pair.CertFile))
	st.WriteFile(t, filepath.Join(dir, "certs", "private.key"), st.ReadFile(t, pair.KeyFile))

	cmd := exec.Command(st.Tool(t, "minio"), "server", "--address", s3Address, "--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data"))
	cmd.Env = []string{"HOME=" + dir, "MINIO_ROOT_USER=" + accessKey, "MINIO_ROOT_PASSWORD=" + secretKey, "MINIO_BROWSER=off", "MINIO_UPDATE=off"}
	logFile := filepath.Join(dir, "minio.log")
	_, err = sandbox.SpawnLogged(cmd, logFile)
	st.Check(t, err)
	defer st.LogTailOnFailure(t, "minio", logFile)

	config, err := pair.ClientTLS()
	st.Check(t, err)
	server := &s3Server{caFile: pair.CAFile, transport: &http.Transport{TLSClientConfig: config}}
	server.Client, err = minio.New(s3Address, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Secure: true, Transport: server.transport, MaxRetries: 1})
	st.Check(t, err)
	st.Eventually(t, "MinIO", func() error {
		_, err := server.ListBuckets(t.Context())
		return err
	})
	shared.server = server
	return server
}

type bucket struct {
	*s3Server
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
	env := []string{"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_ENDPOINT_URL=https://" + s3Address, "AWS_CA_BUNDLE=" + b.caFile}
	return store{user{env}, b, "s3://" + name + "/" + strings.TrimSuffix(prefix, "/")}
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
	onward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: s3Address})
	onward.Transport, onward.ErrorLog = s3(t).transport, log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, onward) }))
	t.Cleanup(proxy.Close)
	s.user = s.with("AWS_ENDPOINT_URL=" + proxy.URL)
	return s
}
