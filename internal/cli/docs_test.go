package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func readDocs(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../docs/*.md") // the pattern is well formed
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

// anchors returns the names by which links refer to a page's headings.
func anchors(page string) []string {
	punctuation := regexp.MustCompile(`[^a-z0-9 -]`)
	var all []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func TestDocsLinkToFilesAndHeadingsThatExist(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	pages := readDocs(t)
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if match[2] != "" && !slices.Contains(anchors(pages[target]), match[2]) {
				t.Errorf("%s: %s has no heading %s", path, target, match[2])
			}
		}
		if name, ok := strings.CutPrefix(path, "../../docs/"); ok && !strings.Contains(pages["../../README.md"], "(docs/"+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}

func TestEveryCodeIsDocumented(t *testing.T) {
	pages := readDocs(t)
	for pkg, listedIn := range map[string][]string{
		"advice": {"findings", "recovery"}, "backup": {"backup"}, "datadir": {"recovery"}, "platform/kops": {"kops"},
	} {
		source, err := os.ReadFile("../" + pkg + "/code.go")
		codes := regexp.MustCompile(`Code = "([a-z-]+)"`).FindAllSubmatch(source, -1)
		if err != nil || len(codes) == 0 {
			t.Fatal("no codes found in", pkg, err)
		}
		for _, code := range codes {
			row := regexp.MustCompile("(?m)^\\| [^|]*`" + string(code[1]) + "`")
			if !slices.ContainsFunc(listedIn, func(page string) bool { return row.MatchString(pages["../../docs/"+page+".md"]) }) {
				t.Errorf("no table of %v has a row for %s", listedIn, code[1])
			}
		}
	}
}

// exampleCommand finds the arguments of a quorate command in a shell line.
var exampleCommand = regexp.MustCompile(`(?m)(?:^|[|&;] |sudo )\s*quorate ([^|&;#<>\n]+)`)

// TestExamplesParse holds every quorate command that the help and the docs show to
// the flags and arguments that the command really takes.
func TestExamplesParse(t *testing.T) {
	texts := map[string]string{}
	for _, cmd := range commands((&app{}).rootCommand()) {
		texts[cmd.CommandPath()+" --help"] = cmd.Example
	}
	for path, text := range readDocs(t) {
		if strings.HasSuffix(path, "commands.md") {
			continue
		}
		for i, block := range strings.Split(text, "```") {
			if i%2 == 1 && strings.HasPrefix(block, "sh\n") {
				texts[path] += block
			}
		}
	}
	checked := 0
	for source, text := range texts {
		for _, match := range exampleCommand.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
			checked++
			if err := parseOnly(strings.Fields(match[1])); err != nil {
				t.Errorf("%s: quorate %s: %v", source, match[1], err)
			}
		}
	}
	if checked < 40 {
		t.Errorf("only %d examples were found", checked)
	}
}

// TestRemediesParse does the same for every command that the planner's scenarios advise.
func TestRemediesParse(t *testing.T) {
	paths, _ := filepath.Glob("../planner/testdata/*.txt") // the pattern is well formed
	advised := regexp.MustCompile(`(?m)(?::|&&) quorate ([^&\n)]+)`)
	checked := 0
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range advised.FindAllStringSubmatch(string(text), -1) {
			checked++
			if err := parseOnly(strings.Fields(match[1])); err != nil {
				t.Errorf("%s: quorate %s: %v", path, match[1], err)
			}
		}
	}
	if checked < 40 {
		t.Errorf("only %d remedies were found", checked)
	}
}

func parseOnly(args []string) error {
	root := (&app{}).rootCommand()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
