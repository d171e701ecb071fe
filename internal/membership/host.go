package membership

// Supervisor is what starts and stops etcd on a machine.
type Supervisor string

// The supervisors that quorate can work through.
const (
	StaticPod   Supervisor = "static-pod"
	SystemdUnit Supervisor = "systemd"
	// InventoryHooks run where quorate does, and win over what a machine has.
	InventoryHooks Supervisor = "hooks"
	// PlatformService is a service that holds etcd, as k3s does. It can be stopped and
	// started, but the platform owns its settings and its data.
	PlatformService Supervisor = "platform-service"
)

// DataState says what a data directory holds.
type DataState string

// What a data directory can hold.
const (
	// DataUnseen means that the directory could not be looked at.
	DataUnseen DataState = ""
	DataEmpty  DataState = "empty"
	// DataNameless means etcd's files without a log that says whose they are.
	DataNameless DataState = "nameless"
	DataOfMember DataState = "member"
)

// Host is one cluster's etcd on one machine, as seen from that machine.
type Host struct {
	Supervisor Supervisor `json:"supervisor"`
	// Unit is the systemd unit, or the manifest's path.
	Unit string `json:"unit,omitempty"`
	// Stopped is set if etcd is proved not to run, and nothing is about to start it.
	Stopped bool `json:"stopped"`
	// Name and PeerURLs are what its settings say, if they can be read.
	Name     string   `json:"name,omitempty"`
	PeerURLs []string `json:"peerURLs,omitempty"`
	// Flags are the names of those on its command line, for a StaticPod or a SystemdUnit.
	Flags []string `json:"flags,omitempty"`

	DataDir string    `json:"dataDir,omitempty"`
	Data    DataState `json:"data"`
	// ClusterID and MemberID are set for DataOfMember.
	ClusterID ClusterID `json:"clusterID,omitempty"`
	MemberID  MemberID  `json:"memberID,omitempty"`
	// FreeBytes is the room on the data directory's file system.
	FreeBytes uint64 `json:"freeBytes"`
}

// Holds reports whether the host's data is that member's.
func (h Host) Holds(m *MemberState) bool {
	return h.Data == DataOfMember && h.ClusterID == m.Cluster.ID && h.MemberID == m.ID
}
