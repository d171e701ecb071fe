package render

import (
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/quorate-etcd/quorate/internal/advice"
	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/shell"
)

func printed(width int, write func(*Printer)) string {
	var out strings.Builder
	write(&Printer{w: &out, width: width})
	return out.String()
}

const awkward = `it's a "b" $(c) \ -d`

func TestWrappedCommandCanBePasted(t *testing.T) {
	words := []string{"--first", awkward, "--second", strings.Repeat("x", 50), "plain", "--last"}
	command := `printf '%s\n'`
	for _, word := range words {
		command += " " + shell.Quote(word)
	}
	text := printed(minWidth, func(p *Printer) { p.Command(4, command) })
	got, err := exec.Command("sh", "-c", text).Output()
	if want := strings.Join(words, "\n") + "\n"; err != nil || string(got) != want || strings.Count(text, "\n") < 3 {
		t.Errorf("pasting\n%s\ngave %q, %v", text, got, err)
	}
}

func TestSettingsStayText(t *testing.T) {
	settings := []membership.Setting{{Flag: "data-dir", Value: awkward}}
	for script, want := range map[string]string{
		EnvFile.Format(settings) + `printf %s "$ETCD_DATA_DIR"`: awkward,
		"printf %s " + FlagList.Format(settings):                "--data-dir=" + awkward,
	} {
		if got, err := exec.Command("sh", "-c", script).Output(); err != nil || string(got) != want {
			t.Errorf("%s gave %q, %v", script, got, err)
		}
	}
	var config map[string]string
	if err := yaml.Unmarshal([]byte(ConfigFile.Format(settings)), &config); err != nil || config["data-dir"] != awkward {
		t.Errorf("the YAML gave %q, %v", config, err)
	}
}

func TestControlCharactersAreSpelledOut(t *testing.T) {
	const name = "cp\x1b[2J\r\u202e1"
	text := printed(pipeWidth, func(p *Printer) {
		p.Text(0, Plain, name)
		p.Table(Table{Header: []string{"MEMBER", "ROLE"}, Rows: [][]Cell{{{Text: name}, {Text: name}}}})
		p.Remedy(0, advice.Remedy{Text: name, Commands: []string{name}})
	})
	if strings.ContainsAny(text, "\x1b\r\u202e") || strings.Count(text, `cp\x1b[2J\r\u202e1`) != 5 {
		t.Errorf("printed %q", text)
	}
}

func TestTableFitsAndCutsNothing(t *testing.T) {
	const long = "ip-10-120-13-201.eu-west-1.internal"
	table := Table{
		Header: []string{"MEMBER", "ID", "MACHINE", "HEALTH"}, Optional: []string{"ID"},
		Rows: [][]Cell{{{Text: long}, {Text: "8e9e05c52164694d"}, {Text: long}, {Text: "healthy"}}},
	}
	for width := 52; width <= maxWidth; width++ {
		text := printed(width, func(p *Printer) { p.Table(table) })
		for line := range strings.Lines(text) {
			if len(line) > width+1 {
				t.Fatalf("at %d columns:\n%s", width, text)
			}
		}
		if strings.Count(text, long) != 2 || !strings.Contains(text, "healthy") {
			t.Fatalf("at %d columns:\n%s", width, text)
		}
	}
}

func TestProseWrapsOrMovesDown(t *testing.T) {
	table := Table{
		Header: []string{"#", "MEMBER", "WHY"}, Prose: true,
		Rows: [][]Cell{{{Text: "1"}, {Text: "control-plane-1"}, {Text: "its machine control-plane-1 is gone"}}},
	}
	for width, want := range map[int]string{
		80: "  #  MEMBER           WHY\n  1  control-plane-1  its machine control-plane-1 is gone\n",
		46: "  #  MEMBER           WHY\n  1  control-plane-1  its machine\n                      control-plane-1 is gone\n",
		42: "  #  MEMBER\n  1  control-plane-1\n      its machine control-plane-1 is gone\n",
	} {
		if got := printed(width, func(p *Printer) { p.Table(table) }); got != want {
			t.Errorf("at %d columns:\n%q\nwant:\n%q", width, got, want)
		}
	}
}
