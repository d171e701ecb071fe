//go:build e2e || bench

package rig

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/quorate-etcd/quorate/internal/sandbox"
	"github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

// Where [StartS3] listens, and its keys, which are those of docs/backup.md.
const (
	S3Address   = "127.0.0.1:9000"
	S3AccessKey = "EXAMPLE-KEY"
	S3SecretKey = "EXAMPLE-SECRET"
)

// S3 is MinIO, with a CA of its own.
type S3 struct {
	*minio.Client
	Process *sandbox.Child
	CAFile  string
	// Transport trusts that CA.
	Transport *http.Transport
}

// StartS3 starts MinIO with its files under dir. So that tests can share it, it
// runs until it is killed or their namespaces end.
func StartS3(t testing.TB, dir string) *S3 {
	t.Helper()
	wantIsolation(t)
	pki, err := sandbox.NewPKI(filepath.Join(dir, "pki"))
	sandboxtest.Check(t, err)
	certs, logFile := filepath.Join(dir, "certs"), filepath.Join(dir, "minio.log")
	pair, err := pki.Issue(sandbox.CertSpec{CommonName: "minio", Hosts: []string{"127.0.0.1"}, CertFile: filepath.Join(certs, "public.crt")})
	sandboxtest.Check(t, err)
	sandboxtest.WriteFile(t, filepath.Join(certs, "private.key"), sandboxtest.ReadFile(t, pair.KeyFile))
	config, err := pair.ClientTLS()
	sandboxtest.Check(t, err)

	s := &S3{CAFile: pair.CAFile, Transport: &http.Transport{TLSClientConfig: config}}
	cmd := exec.Command(sandboxtest.Tool(t, "minio"), "server", "--address", S3Address, "--certs-dir", certs, filepath.Join(dir, "data"))
	cmd.Env = []string{"HOME=" + dir, "MINIO_ROOT_USER=" + S3AccessKey, "MINIO_ROOT_PASSWORD=" + S3SecretKey, "MINIO_BROWSER=off", "MINIO_UPDATE=off"}
	s.Process, err = sandbox.SpawnLogged(cmd, logFile)
	sandboxtest.Check(t, err)
	defer sandboxtest.LogTailOnFailure(t, "minio", logFile)

	s.Client, err = minio.New(S3Address, &minio.Options{Creds: credentials.NewStaticV4(S3AccessKey, S3SecretKey, ""), Secure: true, Transport: s.Transport, MaxRetries: 1})
	sandboxtest.Check(t, err)
	sandboxtest.Eventually(t, "MinIO", func() error {
		_, err := s.ListBuckets(t.Context())
		return err
	})
	return s
}

// Env returns AWS's variables for this server.
func (s *S3) Env() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + S3SecretKey, "AWS_ENDPOINT_URL=https://" + S3Address, "AWS_CA_BUNDLE=" + s.CAFile}
}
