package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"

	"github.com/quorate-etcd/quorate/internal/document"
)

// No error here quotes a key, or one of age's errors that might.

// Recipients are the age public keys that a backup is encrypted to.
type Recipients struct {
	keys  []age.Recipient
	texts []string
}

// Identities are age private keys.
type Identities []age.Identity

func isPrivate(text string) bool { return strings.Contains(strings.ToUpper(text), "AGE-SECRET-KEY-") }

// ParseRecipients reads public keys. Each of values is one, or a file of them.
func ParseRecipients(values []string, stdin io.Reader) (Recipients, error) {
	var r Recipients
	for _, value := range values {
		if key := strings.TrimSpace(value); isPrivate(key) || strings.HasPrefix(key, "ssh-") || strings.HasPrefix(key, "age1") && !strings.ContainsAny(key, "./") {
			if err := r.add(key); err != nil {
				return r, fmt.Errorf("it is %w", err)
			}
		} else if err := readKeys(value, stdin, r.add); err != nil {
			return r, err
		}
	}
	if len(r.keys) > 0 {
		if _, err := age.Encrypt(io.Discard, r.keys...); err != nil {
			return r, err // as when only some are post-quantum
		}
	}
	return r, nil
}

func (r *Recipients) add(key string) error {
	if isPrivate(key) {
		return errors.New("a private key. Give its public key, which age-keygen -y prints")
	}
	parsed, err := age.ParseRecipients(strings.NewReader(key))
	if err != nil || len(parsed) != 1 {
		return errors.New("not a whole public key of age-keygen, which starts with age1. SSH keys and plugins are not supported")
	}
	r.keys, r.texts = append(r.keys, parsed...), append(r.texts, key)
	return nil
}

// ReadIdentities reads files of private keys, as age-keygen writes them.
func ReadIdentities(paths []string, stdin io.Reader) (Identities, error) {
	var ids Identities
	for _, path := range paths {
		if isPrivate(path) {
			return nil, errors.New("it takes a file, not the key itself. For standard input, give -")
		}
		err := readKeys(path, stdin, func(key string) error {
			parsed, err := age.ParseIdentities(strings.NewReader(key))
			if err != nil {
				return errors.New("not a whole private key of age-keygen, which starts with AGE-SECRET-KEY-. For an SSH key, a plugin or a passphrase, decrypt the backup with age")
			}
			ids = append(ids, parsed...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// readKeys gives add each line of a file that is neither blank nor a comment.
func readKeys(path string, stdin io.Reader, add func(key string) error) error {
	file, err := document.Read(path, stdin)
	if err != nil {
		return err
	}
	found := false
	for i, line := range strings.Split(string(file.Data), "\n") {
		if key := strings.TrimSpace(line); key != "" && !strings.HasPrefix(key, "#") {
			if err := add(key); err != nil {
				return fmt.Errorf("%s:%d is %w", file.Name, i+1, err)
			}
			found = true
		}
	}
	if !found {
		return fmt.Errorf("%s has no key", file.Name)
	}
	return nil
}

// OpenedBy reports whether one of ids could decrypt a backup for these recipients.
func (r Recipients) OpenedBy(ids Identities) bool {
	encrypted, err := age.EncryptReader(bytes.NewReader(nil), r.keys...)
	if err == nil {
		_, err = age.Decrypt(encrypted, ids...)
	}
	return err == nil
}
