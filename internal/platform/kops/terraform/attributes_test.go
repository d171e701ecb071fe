package terraform

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestAddressesAreFoundInNestedBlocks(t *testing.T) {
	var a attributes
	if err := json.Unmarshal([]byte(`{"ip": "192.0.2.1", "network_interface": [{"network_ip": "192.0.2.2", "name": "nic0"}], "x": null}`), &a); err != nil {
		t.Fatal(err)
	}
	if got := a.ips(); !slices.Equal(got, []string{"192.0.2.1", "192.0.2.2"}) {
		t.Errorf("got %v", got)
	}
}
