package sandboxtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// ReadFile returns a file's text.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	Check(t, err)
	return string(data)
}

// WriteFile writes a file and the directories above it, and returns its path.
func WriteFile(t testing.TB, path, text string) string {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Edited returns a file's text with old, which must be in it, replaced throughout.
func Edited(t testing.TB, path, old, replacement string) string {
	t.Helper()
	text := ReadFile(t, path)
	if !strings.Contains(text, old) {
		t.Fatalf("%s lacks %q:\n%s", path, old, text)
	}
	return strings.ReplaceAll(text, old, replacement)
}
