package cli_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/quorate-etcd/quorate/e2e/manual"
	st "github.com/quorate-etcd/quorate/internal/sandbox/sandboxtest"
	"github.com/quorate-etcd/quorate/internal/shell"
)

func TestScriptingPage(t *testing.T) {
	p := lax(t, machines(3))
	p.lead("cp-1")
	p.Kill("cp-3")
	file := p.inventory("cp-1", "cp-2")
	page := manual.Open(t, map[string]string{
		"cdf818194e3a8c32":       p.Main().ID.String(),
		"8e9e05c52164694d":       p.member("cp-1").ID().String(),
		"91bc3c398fb3c146":       p.member("cp-3").ID().String(),
		"https://192.0.2.1:2379": p.member("cp-1").ClientURL,
		"https://192.0.2.1:2380": p.member("cp-1").PeerURL,
		"quorate remove cp-3":    "quorate remove cp-3 -f " + shell.Quote(file),
	})
	example := page.Block(manual.ScriptingJSON, "json")
	var shown, printed any
	p.must(json.Unmarshal([]byte(example), &shown))

	st.Run(t, "plan", "-f", file, "-o", "json").Want(t, 0).JSON(t, &printed)

	// The page shows only some of the members, certificates, findings and warnings.
	unshown := cmpopts.IgnoreSliceElements(func(element any) bool {
		entry, _ := element.(map[string]any)
		if code, ok := entry["code"].(string); ok {
			return !strings.Contains(example, strconv.Quote(code))
		}
		return entry["health"] != nil && entry["name"] != "cp-1" || entry["use"] != nil && entry["name"] != "CN=cp-1-server"
	})
	varying := cmp.FilterPath(func(path cmp.Path) bool {
		return slices.Contains([]string{`["version"]`, `["dbSize"]`, `["dbSizeInUse"]`, `["dbSizeQuota"]`, `["notBefore"]`, `["notAfter"]`, `["lag"]`}, path.Last().String())
	}, cmp.Comparer(func(a, b any) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }))
	if diff := cmp.Diff(shown, printed, unshown, varying); diff != "" {
		t.Errorf("the document (-shown +printed):\n%s", diff)
	}
}
