package manual

// A Section is a heading of a page, and the examples that it has.
type Section struct {
	page, heading string
	// commands is how many command lines it has. Tests take them by their position.
	commands int
	// blocks has the languages of its fenced blocks, other than sh.
	blocks []string
}

// String returns the heading.
func (s *Section) String() string { return s.heading }

var sections []*Section

func section(page, heading string, commands int, blocks ...string) *Section {
	s := &Section{page, heading, commands, blocks}
	sections = append(sections, s)
	return s
}

// The sections whose examples the tests run. This package's own tests fail if the
// list differs from the pages, or has a section that no test uses.
var (
	ReadmeTry = section("README.md", "quorate", 2)
	ReadmeUse = section("README.md", "Use", 5)

	BackupSave    = section("docs/backup.md", "Save and list", 3)
	BackupS3      = section("docs/backup.md", "S3", 2)
	BackupEncrypt = section("docs/backup.md", "Encrypt", 3)
	BackupRestore = section("docs/backup.md", "Restore", 2)
	BackupByHand  = section("docs/backup.md", "Without quorate", 2)
	BackupSystemd = section("docs/backup.md", "With systemd", 4)
	BackupChart   = section("docs/backup.md", "With the chart", 1)

	ClusterAPISetUp = section("docs/cluster-api.md", "Cluster API", 4)
	ClusterAPIMove  = section("docs/cluster-api.md", "Moving Clusters", 1)
	ClusterAPIHeld  = section("docs/cluster-api.md", "When a Machine is held", 2)

	ControllerInstall = section("docs/controller.md", "Install", 5)
	ControllerRetire  = section("docs/controller.md", "What it does", 2)

	EtcdOnHost     = section("docs/etcd.md", "On a host that runs etcd", 2)
	EtcdRemoveDead = section("docs/etcd.md", "Remove a dead member", 2)
	EtcdScaleUp    = section("docs/etcd.md", "Scale up", 2, "yaml")
	EtcdScaleDown  = section("docs/etcd.md", "Scale down", 2, "yaml")
	EtcdReplace    = section("docs/etcd.md", "Replace a machine", 1, "yaml")
	EtcdMoveZones  = section("docs/etcd.md", "Move between zones", 3, "yaml")
	EtcdRestart    = section("docs/etcd.md", "Restart a machine", 1)
	EtcdJoin       = section("docs/etcd.md", "Starting etcd on a new machine", 5)

	HostsReaching = section("docs/hosts.md", "Reaching a machine", 0, "yaml")

	Inventory = section("docs/inventory.md", "The inventory file", 0, "yaml")

	RancherNoRestart = section("docs/k3s-rke2.md", "1. Keep it from restarting", 4)
	RancherRemove    = section("docs/k3s-rke2.md", "2. Remove its member", 2)
	RancherRebuilt   = section("docs/k3s-rke2.md", "A rebuilt server cannot join", 2)

	KopsStale     = section("docs/kops.md", "Stale members", 4)
	KopsStages    = section("docs/kops.md", "Change the control plane in stages", 3)
	KopsTerraform = section("docs/kops.md", "Guard a Terraform plan", 2)

	KubeadmJoinFails = section("docs/kubeadm.md", "`kubeadm join` fails with \"unhealthy cluster\", or hangs checking etcd", 3)
	KubeadmRetire    = section("docs/kubeadm.md", "I want to retire a control-plane host", 2)
	KubeadmReboot    = section("docs/kubeadm.md", "Is it safe to reboot or upgrade this host?", 1)

	KubesprayCompare = section("docs/kubespray.md", "Compare members with the inventory", 3)
	KubesprayRemove  = section("docs/kubespray.md", "Remove a host", 1)

	PlatformsPlaces      = section("docs/platforms.md", "Finding the control plane", 3)
	PlatformsPortForward = section("docs/platforms.md", "Port-forward", 0, "")

	RebootsReserve = section("docs/reboots.md", "Reserve a machine", 3)
	RebootsDaemon  = section("docs/reboots.md", "A reboot daemon", 1)
	RebootsAnsible = section("docs/reboots.md", "Ansible", 1)
	RebootsGuard   = section("docs/reboots.md", "The drain guard", 2)

	RecoveryRebuild    = section("docs/recovery.md", "Rebuild", 1)
	RecoveryStatus     = section("docs/recovery.md", "1. See who is left", 1)
	RecoverySnapshot   = section("docs/recovery.md", "2. Take a snapshot", 1)
	RecoveryStop       = section("docs/recovery.md", "3. Stop etcd on every machine", 2)
	RecoveryChoose     = section("docs/recovery.md", "4. Choose the survivor", 1)
	RecoveryRecover    = section("docs/recovery.md", "5. Recover", 1)
	RecoveryStart      = section("docs/recovery.md", "6. Start etcd on the new data", 1)
	RecoveryGrow       = section("docs/recovery.md", "7. Grow back", 1)
	RecoveryNoSurvivor = section("docs/recovery.md", "With no survivor", 1)

	ScriptingJSON    = section("docs/scripting.md", "JSON", 0, "json")
	ScriptingWaiting = section("docs/scripting.md", "Waiting for members", 1)
	ScriptingMetrics = section("docs/scripting.md", "Metrics without the controller", 2)

	UpkeepDefrag    = section("docs/upkeep.md", "Defragmenting", 2)
	UpkeepNoSpace   = section("docs/upkeep.md", "When etcd is full", 1)
	UpkeepData      = section("docs/upkeep.md", "Comparing data", 1)
	UpkeepUpgrade   = section("docs/upkeep.md", "Before an upgrade", 1)
	UpkeepHistory   = section("docs/upkeep.md", "History", 1)
	UpkeepInventory = section("docs/upkeep.md", "Writing an inventory", 1)

	RestartEvery   = section("docs/restart-replace.md", "Restart every member", 2)
	RestartUpgrade = section("docs/restart-replace.md", "Upgrade or reboot", 1)
	ReplaceMember  = section("docs/restart-replace.md", "Replace a member", 1)

	TalosConnect = section("docs/talos.md", "Connect", 2)
	TalosRemove  = section("docs/talos.md", "Remove a machine", 2)
	TalosReboot  = section("docs/talos.md", "Reboot or upgrade a machine", 1)
)
