package layout

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/document"
)

// Settings are a process's options, by their flag names without dashes.
type Settings map[string]string

// SetFlags reads a command line. It takes one dash or two, and a value after "=",
// after a space or in the next word. As in etcd, the last of a repeated flag counts.
func (s Settings) SetFlags(words []string) {
	for i, word := range words {
		word = strings.TrimSpace(word)
		if !strings.HasPrefix(word, "-") {
			continue
		}
		name, value := strings.TrimLeft(word, "-"), ""
		if at := strings.IndexAny(name, "= "); at >= 0 {
			name, value = name[:at], strings.TrimSpace(name[at+1:])
		} else if i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
		s[name] = value
	}
}

// SetVariable reads one of etcd's environment variables, and ignores any other.
func (s Settings) SetVariable(name, value string) {
	if flag, ok := strings.CutPrefix(name, "ETCD_"); ok {
		s[strings.ReplaceAll(strings.ToLower(flag), "_", "-")] = value
	}
}

// ReadEnvironmentFile reads etcd's variables as systemd or a shell would set them.
func ReadEnvironmentFile(file document.File) Settings {
	settings := Settings{}
	for s := range statements(string(file.Data)) {
		settings.SetVariable(s.name, s.unquoted())
	}
	return settings
}

// ReadEtcdConfig reads a file in the format of etcd's --config-file.
func ReadEtcdConfig(file document.File) (Settings, error) {
	documents, err := file.YAML()
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 || documents[0].Kind != yaml.MappingNode {
		return nil, file.Errorf(nil, "not an etcd configuration, which is one YAML mapping")
	}
	settings := Settings{}
	for _, section := range []*yaml.Node{documents[0], document.Field(documents[0], "client-transport-security")} {
		for key, value := range document.Fields(section) {
			settings[key.Value] = document.Text(value)
		}
	}
	for key, value := range document.Fields(document.Field(documents[0], "peer-transport-security")) {
		settings["peer-"+key.Value] = document.Text(value)
	}
	return settings, nil
}

// URLs returns the comma-separated URLs of a setting, which may be unset.
func (s Settings) URLs(name string) ([]string, error) {
	var urls []string
	for raw := range strings.SplitSeq(s[name], ",") {
		raw = strings.TrimSpace(raw)
		if raw == "" || strings.HasPrefix(raw, "unix") {
			continue // a socket inside a container is no way in
		}
		if _, ok := ParseEndpoint(raw); !ok {
			return nil, fmt.Errorf("%s: %q is not a URL of the form https://HOST:PORT", name, raw)
		}
		urls = append(urls, raw)
	}
	return urls, nil
}

// InitialPeers returns the peer URLs in initial-cluster: the members that there
// were when this one joined.
func (s Settings) InitialPeers() []string {
	var urls []string
	for entry := range strings.SplitSeq(s["initial-cluster"], ",") {
		if _, raw, ok := strings.Cut(entry, "="); ok {
			urls = append(urls, strings.TrimSpace(raw))
		}
	}
	return urls
}
