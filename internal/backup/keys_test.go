package backup

import (
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
)

func newKey(t testing.TB) (private, public string) {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	return key.String(), key.Recipient().String()
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	private, public := newKey(t)
	otherPrivate, otherPublic := newKey(t)
	for name, save := range map[string]func(key, other string) string{
		"as age-keygen does": func(key, _ string) string { return "# created: today\n# public key: x\n" + key + "\n" },
		"pasted":             func(key, _ string) string { return "\n  " + key + " \t" },
		"joined with cat":    func(key, other string) string { return "\ufeff" + other + "\r\n\ufeff" + key + "\r\n" },
		"by PowerShell": func(key, _ string) string {
			text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key + "\r\n")
			return text
		},
	} {
		recipients, err := ParseRecipients([]string{"-"}, strings.NewReader(save(public, otherPublic)))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		ids, err := ReadIdentities([]string{"-"}, strings.NewReader(save(private, otherPrivate)))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		last := Recipients{keys: recipients.keys[len(recipients.keys)-1:]}
		if !last.OpenedBy(ids) || last.OpenedBy(ids[:len(ids)-1]) {
			t.Errorf("%s: the keys are not those of the file", name)
		}
	}
}

func TestBadKeysAreNamedAndNeverShown(t *testing.T) {
	private, public := newKey(t)
	hybrid, err := age.GenerateHybridIdentity()
	if err != nil {
		t.Fatal(err)
	}
	recipients := func(stdin string, values ...string) error {
		_, err := ParseRecipients(values, strings.NewReader(stdin))
		return err
	}
	identities := func(stdin, path string) error {
		_, err := ReadIdentities([]string{path}, strings.NewReader(stdin))
		return err
	}
	for _, c := range []struct {
		err  error
		says string
	}{
		{recipients("", private), "a private key. Give its public key"},
		{recipients("", strings.ToLower(private)), "a private key"},
		{recipients("# a key\n"+private, "-"), "standard input:2 is a private key"},
		{recipients("", public[:len(public)-1]), "not a whole public key"},
		{recipients("", "ssh-ed25519 AAAA"), "SSH keys"},
		{recipients("# none\n", "-"), "has no key"},
		{recipients("", "missing.txt"), "no such file"},
		{recipients("", public, hybrid.Recipient().String()), "post-quantum"},
		{identities("", private), "takes a file"},
		{identities(private[:len(private)-1], "-"), "standard input:1 is not a whole private key"},
		{identities(public, "-"), "not a whole private key"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.says) || strings.Contains(strings.ToUpper(c.err.Error()), private[20:40]) {
			t.Errorf("got %v, want %q and no private key", c.err, c.says)
		}
	}
}
