package talos_test

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/quorate-etcd/quorate/internal/document"
	"github.com/quorate-etcd/quorate/internal/platform/talos"
	"github.com/quorate-etcd/quorate/internal/sandbox"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
)

func newCA(t *testing.T) (crt, key string) {
	pki, err := sandbox.NewPKI(t.TempDir())
	st.Check(t, err)
	encoded := func(path string) string { return base64.StdEncoding.EncodeToString([]byte(st.ReadFile(t, path))) }
	return encoded(pki.CA.CertFile), encoded(pki.CA.KeyFile)
}

func TestMint(t *testing.T) {
	crt, key := newCA(t)
	otherCrt, otherKey := newCA(t)
	secrets := func(crt, key string) string {
		return fmt.Sprintf("certs:\n  k8s: {crt: %s, key: %s}\n  etcd:\n    crt: %s\n    key: '%s'\n", otherCrt, otherKey, crt, key)
	}
	config := fmt.Sprintf("version: v1alpha1\ncluster:\n  ca: {crt: %s}\n  etcd:\n    ca: {crt: %s, key: %s}\n", otherCrt, crt, key)
	indented := "\n  " + strings.ReplaceAll(config, "\n", "\n  ")
	const more = "apiVersion: v1alpha1\nkind: HostnameConfig\n---\n"

	for name, tc := range map[string]struct{ text, failure string }{
		"secrets":                {text: secrets(crt, key)},
		"a folded key":           {text: secrets(crt, key[:40]+"\n      "+key[40:])},
		"several documents":      {text: more + config},
		"a resource, as text":    {text: "node: 192.0.2.1\nspec: |" + indented + "\n---\nnode: 192.0.2.2\nspec: |" + indented},
		"a resource, as mapping": {text: "node: 192.0.2.1\nspec:" + indented},
		"a talosconfig":          {"context: prod\ncontexts: {prod: {key: " + key + "}}", "talosconfig lack"},
		"a worker":               {"cluster: {ca: {crt: " + crt + "}}", "worker's"},
		"two clusters":           {config + "---\n" + secrets(otherCrt, otherKey), "several etcd clusters"},
		"redacted":               {secrets(crt, "******"), "key is missing or redacted"},
		"encrypted":              {secrets(crt, "ENC[AES256_GCM,data:x]"), "sops decrypt"},
		"cut short":              {secrets(crt, key[:len(key)-3]), "key is not base64"},
		"another's key":          {secrets(crt, otherKey), "does not match"},
	} {
		minted, err := talos.Mint(document.File{Name: "secrets.yaml", Data: []byte(tc.text)})
		if err != nil || tc.failure != "" {
			if text := fmt.Sprint(err); tc.failure == "" || !strings.Contains(text, tc.failure) || strings.Contains(text, key[60:90]) {
				t.Errorf("%s: got %v, want %q", name, err, tc.failure)
			}
			continue
		}
		roots := x509.NewCertPool()
		pem, _ := base64.StdEncoding.DecodeString(crt)
		roots.AppendCertsFromPEM(pem)
		if _, err := minted.Client.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzMint(f *testing.F) {
	f.Add("certs: {etcd: {crt: YQ==, key: YQ==}}\n---\nspec: 'cluster: {etcd: {ca: []}}'")
	f.Fuzz(func(t *testing.T, text string) {
		if minted, err := talos.Mint(document.File{Name: "secrets.yaml", Data: []byte(text)}); err == nil && !minted.CA.IsCA {
			t.Error("a certificate was minted without a CA")
		}
	})
}
