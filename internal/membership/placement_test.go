package membership

import "testing"

func TestPlace(t *testing.T) {
	inv := Inventory{
		Clusters: []ClusterSpec{{Name: "main", ClientPort: 2379}, {Name: "events", ID: 7, ClientPort: 2383, PeerPort: 2382}},
		Machines: []Machine{
			{Name: "cp-1", Addresses: []string{"192.0.2.9", "192.0.2.8"}}, {Name: "cp-2", Addresses: []string{"2001:db8::2"}}, {Name: "cp-3"},
		},
	}
	for _, tc := range []struct {
		id                 ClusterID
		name, peer, client string
		want               Placement
	}{
		{0, "cp-1", "https://192.0.2.1:2380", "http://192.0.2.1:2379", Placement{"cp-1", "https://192.0.2.9:2380", false}},
		{0, "cp-1", "https://192.0.2.1:2382", "", Placement{"cp-1", "https://192.0.2.9:2382", false}},
		{7, "cp-1", "https://192.0.2.1:7000", "", Placement{"cp-1", "https://192.0.2.9:2382", false}},
		{0, "cp-1", "https://192.0.2.1:7000", "", Placement{"cp-1", "https://192.0.2.9:7000", true}},
		{0, "cp-1", "https://192.0.2.8:2380", "", Placement{Machine: "cp-1"}},
		{0, "cp-1", "https://etcd.example.org:2382", "", Placement{"cp-1", "https://192.0.2.9:2382", true}},
		{0, "CP-2", "http://localhost:2380", "http://localhost:2379", Placement{"cp-2", "http://[2001:db8::2]:2380", false}},
		{0, "cp-3", "https://192.0.2.3:2380", "", Placement{Machine: "cp-3"}},
		{0, "cp-4", "https://192.0.2.4:2380", "", Placement{}},
	} {
		m := Member{Name: tc.name, PeerURLs: []string{tc.peer}}
		if tc.client != "" {
			m.ClientURLs = []string{tc.client}
		}
		if got := inv.Place(tc.id, m); got != tc.want {
			t.Errorf("%s at %s: got %+v, want %+v", tc.name, tc.peer, got, tc.want)
		}
	}
}
