package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// settings are what a user has set. No test here sends a request.
type settings struct {
	opts                S3Options
	env                 []string
	config, credentials string
}

// resolve returns the endpoint and the keys that they lead to.
func (s settings) resolve(t *testing.T, location string) (string, error) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, text := range map[string]string{"AWS_CONFIG_FILE": s.config, "AWS_SHARED_CREDENTIALS_FILE": s.credentials} {
		path := filepath.Join(t.TempDir(), "file")
		t.Setenv(name, path)
		if text != "" {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, pair := range s.env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	b, err := openBucket(t.Context(), location, s.opts)
	if err != nil {
		return "", err
	}
	keys, err := b.client.GetCreds()
	return strings.TrimSpace(strings.Join([]string{b.client.EndpointURL().String(), keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken}, " ")), err
}

const (
	keys     = "aws_access_key_id = id\naws_secret_access_key = hunter2\n"
	endpoint = "endpoint_url = http://127.0.0.1:1\n"
)

func TestS3Settings(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll("[default]\n"+keys+endpoint, "\n", "\r\n"))
	const fromFiles = "http://127.0.0.1:1 id hunter2"
	for name, c := range map[string]struct {
		settings
		want string
	}{
		"both files":       {settings{config: "[default]\n" + endpoint, credentials: "[default]\n" + keys}, fromFiles},
		"only the config":  {settings{config: "[default]\n" + endpoint + keys}, fromFiles},
		"UTF-16":           {settings{credentials: utf16}, fromFiles},
		"a nested setting": {settings{config: "[default]\ns3 =\n  " + endpoint + keys}, fromFiles},
		"services":         {settings{config: "[default]\nservices = own\n" + keys + "[services own]\ns3 =\n  " + endpoint}, fromFiles},
		"a profile": {
			settings{env: []string{"AWS_PROFILE=etcd"}, config: "[default]\nendpoint_url = wrong\n[profile etcd]\n" + endpoint, credentials: "[etcd]\n" + keys + "[default]\naws_session_token = wrong\n"},
			fromFiles,
		},
		"signs in a secret": {settings{credentials: "[default]\naws_secret_access_key = a#b;c=d\\\naws_access_key_id = id # the backups'\n" + endpoint}, `http://127.0.0.1:1 id a#b;c=d\`},
		"a process": {
			settings{config: "[default]\n" + endpoint + `credential_process = echo {"Version":1,"AccessKeyId":"id","SecretAccessKey":"hunter2"}`},
			fromFiles,
		},
		"variables come first": {
			settings{env: []string{"AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b", "AWS_SESSION_TOKEN=c", "AWS_ENDPOINT_URL=wrong", "AWS_ENDPOINT_URL_S3=http://127.0.0.1:2/"}, config: "[default]\n" + endpoint + keys},
			"http://127.0.0.1:2 a b c",
		},
		"but after the flag": {settings{opts: S3Options{Endpoint: "127.0.0.1:3"}, env: []string{"AWS_ENDPOINT_URL_S3=wrong"}, config: "[default]\n" + keys}, "https://127.0.0.1:3 id hunter2"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := c.resolve(t, "s3://backups"); got != c.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestBadS3SettingsAreNamedAndNoSecretIsShown(t *testing.T) {
	good := settings{credentials: "[default]\n" + keys + endpoint}
	for _, c := range []struct {
		settings
		location, says string
	}{
		{settings{}, "s3://backups", "no S3 credentials"},
		{settings{env: []string{"AWS_SECRET_ACCESS_KEY=hunter2"}, credentials: good.credentials}, "s3://backups", "no S3 credentials"},
		{settings{env: []string{"AWS_PROFILE=typo"}, credentials: good.credentials}, "s3://backups", "no such profile"},
		{settings{credentials: "[default]\nhunter2\n"}, "s3://backups", "NAME = VALUE"},
		{settings{config: "[default]\nrole_arn = admin\n", credentials: good.credentials}, "s3://backups", "role_arn"},
		{settings{opts: S3Options{Endpoint: "https://id:hunter2@127.0.0.1"}}, "s3://backups", "no user"},
		{settings{opts: S3Options{Endpoint: "https://127.0.0.1/backups"}}, "s3://backups", "no path"},
		{settings{opts: S3Options{CACert: "store.go"}}, "s3://backups", "no PEM certificate"},
		{good, "s3://id:hunter2@backups/prod", "no password"},
		{good, "s3://backups/prod?X-Amz-Signature=hunter2", "query"},
		{good, "s3://", "s3://BUCKET/PREFIX"},
		{good, "s3://backups/../other", "only dots"},
		{good, "s3://backups//prod", "empty part"},
	} {
		t.Run(c.says, func(t *testing.T) {
			if _, err := c.resolve(t, c.location); err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v", err)
			}
		})
	}
}
