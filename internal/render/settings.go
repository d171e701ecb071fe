package render

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/shell"
)

// SettingsFormat is a way in which etcd takes its settings. It is a pflag.Value.
type SettingsFormat string

const (
	// EnvFile suits systemd's EnvironmentFile and a shell's dot command.
	EnvFile SettingsFormat = "env"
	// FlagList is one line of flags for a shell.
	FlagList SettingsFormat = "flags"
	// ConfigFile suits etcd's --config-file.
	ConfigFile SettingsFormat = "yaml"
)

// Format spells out the settings, ending in a newline.
func (f SettingsFormat) Format(settings []membership.Setting) string {
	entries := make([]string, len(settings))
	for i, s := range settings {
		switch f {
		case EnvFile:
			entries[i] = s.Variable() + "=" + shell.Quote(s.Value)
		case FlagList:
			entries[i] = "--" + s.Flag + "=" + shell.Quote(s.Value)
		case ConfigFile:
			entries[i] = s.Flag + ": " + strconv.Quote(s.Value) // Go's escapes are all YAML's too
		}
	}
	if f == FlagList {
		return strings.Join(entries, " ") + "\n"
	}
	return strings.Join(entries, "\n") + "\n"
}

func (f SettingsFormat) String() string { return string(f) }

// Type names the values in help.
func (SettingsFormat) Type() string { return "env|flags|yaml" }

// Set parses a flag's value.
func (f *SettingsFormat) Set(value string) error {
	switch format := SettingsFormat(value); format {
	case EnvFile, FlagList, ConfigFile:
		*f = format
		return nil
	}
	return fmt.Errorf("it must be %s, %s or %s", EnvFile, FlagList, ConfigFile)
}
