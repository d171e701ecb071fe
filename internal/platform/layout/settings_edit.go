package layout

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// ErrOtherFormat means that a file is not of the kind that an [Editor] edits.
var ErrOtherFormat = errors.New("is written in another format")

// An Editor puts settings into the text of one kind of file, and leaves the rest
// as it is. The lines that it adds end in eol. It also returns the settings that
// were there before.
type Editor func(text, eol string, settings []membership.Setting) (edited string, before Settings, err error)

// Edit returns text with a joining member's settings in it. It fails where it
// cannot tell that nothing else changes, or that etcd will heed them.
func (edit Editor) Edit(text string, settings []membership.Setting) (string, error) {
	// systemd and shells take a byte order mark for part of the first name.
	text = strings.TrimPrefix(text, "\ufeff")
	if strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\x00\r") {
		return "", errors.New("it is not UTF-8 text with LF or CRLF line ends")
	}
	eol := "\n"
	if strings.Contains(text, "\r\n") {
		eol = "\r\n"
	}
	if !strings.HasSuffix(text, "\n") {
		text += eol
	}
	edited, before, err := edit(text, eol, settings)
	if err != nil {
		return "", err
	}
	if before["config-file"] != "" {
		return "", fmt.Errorf("it sets config-file, so etcd reads only %s. Write to that file, with --format yaml", before["config-file"])
	}
	if err := before.CheckJoinable(); err != nil {
		return "", err
	}
	return edited, nil
}

// CheckJoinable fails if a setting would keep etcd from joining the cluster that it is given.
func (s Settings) CheckJoinable() error {
	if s.IsOn("force-new-cluster") {
		return errors.New("it sets force-new-cluster, so this member would create a separate cluster. Remove that setting")
	}
	for _, name := range []string{"discovery", "discovery-srv", "discovery-endpoints"} {
		if s[name] != "" {
			return fmt.Errorf("it sets %s, which etcd rejects together with initial-cluster. Remove that setting", name)
		}
	}
	return nil
}

// IsOn reports whether a switch is set, which as a flag needs no value.
func (s Settings) IsOn(name string) bool {
	value, set := s[name]
	on, err := strconv.ParseBool(value)
	return set && (on || err != nil)
}

func otherFormat(line int) error { return fmt.Errorf("line %d %w", line, ErrOtherFormat) }

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// missing returns the settings that s lacks.
func (s Settings) missing(settings []membership.Setting) []membership.Setting {
	var lacking []membership.Setting
	for _, setting := range settings {
		if _, ok := s[setting.Flag]; !ok {
			lacking = append(lacking, setting)
		}
	}
	return lacking
}
