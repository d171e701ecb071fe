//go:build e2e

package backup_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/quorate-etcd/quorate/e2e/rig"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func TestAListingOfTwoPages(t *testing.T) {
	t.Parallel()
	cp, s := startEtcd(t), newBucket(t)
	// A page has 1,000 names. It ends between the first backup and its record.
	var others []string
	var writers errgroup.Group
	writers.SetLimit(4)
	for i := range 999 {
		name, b := fmt.Sprintf("log-%03d", i), s.files.(bucket)
		others = append(others, name)
		writers.Go(func() error {
			_, err := b.PutObject(t.Context(), b.name, prefix+name, strings.NewReader("x"), 1, minio.PutObjectOptions{})
			return err
		})
	}
	st.Check(t, writers.Wait())
	first, second := s.save(t, cp), s.save(t, cp)
	s.wantOnly(t, []backup{first, second}, others...)

	isLaterPage := func(r *http.Request) bool { return r.URL.Query().Has("continuation-token") }
	halfBlind := s.through(t, when(isLaterPage, refuse(http.StatusForbidden, minio.AccessDenied, "Access Denied.")))
	wantFailure(t, halfBlind.run(t, "backup", "list", s.location), "cannot list")
	wantFailure(t, halfBlind.run(t, s.saveArgs(cp, "--keep", "1")...), "cannot list", "Nothing was saved")

	s.wantOnly(t, []backup{second, s.save(t, cp, "--keep", "2")}, others...)
}

func TestReachingS3(t *testing.T) {
	t.Parallel()
	cp, s := startEtcd(t), newBucket(t)
	kept := s.save(t, cp)

	// This stands in for a metadata service, and every run below is told of it.
	var asked atomic.Int32
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if strings.HasSuffix(r.URL.Path, "/role") {
			fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": %q}`, rig.S3AccessKey, rig.S3SecretKey, time.Now().Add(time.Hour).Format(time.RFC3339))
		} else {
			fmt.Fprint(w, "role")
		}
	}))
	defer role.Close()
	s.user = s.with("AWS_EC2_METADATA_SERVICE_ENDPOINT=" + role.URL)
	keyless := s.with("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	inTask := keyless.with("AWS_CONTAINER_CREDENTIALS_FULL_URI=" + role.URL + "/role")

	for _, c := range []struct {
		user
		location, says string
	}{
		{s.user, "s3://missing/prod", "has no bucket missing"},
		{s.with("AWS_SECRET_ACCESS_KEY=" + rig.S3SecretKey + "2"), s.location, "does not accept the credentials"},
		{s.with("AWS_ACCESS_KEY_ID=nobody"), s.location, "does not accept the credentials"},
		{s.with("AWS_CA_BUNDLE="), s.location, "--s3-cacert"},
		{s.with("AWS_CA_BUNDLE=" + cp.ClientCert.CAFile), s.location, "--s3-cacert"},
		{keyless, s.location, "--s3-instance-credentials"},
		{inTask, s.location, "--s3-instance-credentials"},
	} {
		for _, args := range [][]string{store{location: c.location}.saveArgs(cp, "--keep", "1"), {"backup", "list", c.location}, {"inspect", c.location}} {
			result := c.run(t, args...)
			wantFailure(t, result, c.says)
			if strings.Contains(result.Stdout+result.Stderr, rig.S3SecretKey) {
				t.Fatalf("the secret key is in %v", result)
			}
		}
	}
	s.wantOnly(t, []backup{kept})

	home := t.TempDir()
	st.WriteFile(t, filepath.Join(home, ".aws", "config"), fmt.Sprintf("[profile etcd]\nregion = us-east-1\nca_bundle = %s\nendpoint_url = https://%s\n", s3(t).CAFile, rig.S3Address))
	st.WriteFile(t, filepath.Join(home, ".aws", "credentials"), fmt.Sprintf("[etcd]\naws_access_key_id = %s\naws_secret_access_key = %s\n", rig.S3AccessKey, rig.S3SecretKey))
	keyless.with("AWS_CA_BUNDLE=", "HOME="+home, "AWS_PROFILE=etcd", "AWS_ENDPOINT_URL=").run(t, "backup", "list", s.location).Want(t, 0, kept.File)
	want(t, "requests for a role", asked.Load(), 0)

	for _, u := range []user{keyless, inTask} {
		u.run(t, "backup", "list", s.location, "--s3-instance-credentials").Want(t, 0, kept.File)
	}
}
