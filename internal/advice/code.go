package advice

// Code names a kind of finding or refusal. Codes are stable, and each is
// documented in docs/findings.md or, if only a recovery has it, docs/recovery.md.
type Code string

// Codes of findings. Those that stop a plan are also codes of refusals.
const (
	CodeNoQuorum               Code = "no-quorum"
	CodeUnreachable            Code = "unreachable"
	CodeStaleView              Code = "stale-view"
	CodeForeignCluster         Code = "foreign-cluster"
	CodeInventoryMismatch      Code = "inventory-mismatch"
	CodeInventoryIncomplete    Code = "inventory-incomplete"
	CodeCorrupt                Code = "alarm-corrupt"
	CodeNoSpace                Code = "alarm-nospace"
	CodeOrphanMember           Code = "orphan-member"
	CodeLeavingMember          Code = "leaving-member"
	CodeAmbiguousMember        Code = "ambiguous-member"
	CodeDeadMember             Code = "dead-member"
	CodeIsolatedMember         Code = "isolated-member"
	CodeUnverifiedMember       Code = "unverified-member"
	CodeStuckLearner           Code = "stuck-learner"
	CodeLearner                Code = "learner"
	CodePeerAddressDrift       Code = "peer-address-drift"
	CodeMachineWithoutMember   Code = "machine-without-member"
	CodeClustersDisagree       Code = "clusters-disagree"
	CodeEvenVoters             Code = "even-voters"
	CodeNoTolerance            Code = "no-tolerance"
	CodeZoneRisk               Code = "zone-risk"
	CodeCertificateExpired     Code = "certificate-expired"
	CodeCertificateExpiring    Code = "certificate-expiring"
	CodeCertificateNotYetValid Code = "certificate-not-yet-valid"
	CodePeerURLUnreachable     Code = "peer-url-unreachable"
	CodeDataDiffers            Code = "data-differs"
	CodeDataUnverified         Code = "data-unverified"
	CodeSplit                  Code = "split-cluster"
	CodeNotBack                Code = "not-back"
	CodeStillRunning           Code = "still-running"
	CodeNativeProcedure        Code = "native-procedure"
	CodeStrayManifest          Code = "stray-manifest"
	CodeNearQuota              Code = "near-quota"
	CodeUnusedSpace            Code = "unused-space"
	CodeMixedVersions          Code = "mixed-versions"
	CodeReserved               Code = "reserved"
	CodeKnownFaults            Code = "known-faults"
)

// Codes of refusals only.
const (
	CodeWouldLoseQuorum   Code = "would-lose-quorum"
	CodeUnprovedQuorum    Code = "unproved-quorum"
	CodeMinTolerance      Code = "min-tolerance"
	CodeLastVoter         Code = "last-voter"
	CodeLeaderUnreachable Code = "leader-unreachable"
	CodeVoterDown         Code = "voter-down"
	CodeLearnerSlotTaken  Code = "learner-slot-taken"
	CodeNoPeerURL         Code = "no-peer-url"
	CodeNewcomerRunning   Code = "newcomer-running"
	CodeLockUnavailable   Code = "lock-unavailable"
	CodePlatformAdds      Code = "platform-adds"
	CodeNotConfirmed      Code = "not-confirmed"
	CodeStaleData         Code = "stale-data"
	CodeStillMember       Code = "still-member"
	CodeNotAdmitted       Code = "not-admitted"
	CodeUnknownName       Code = "unknown-name"
	CodeUnclearName       Code = "unclear-name"
	CodeCannotElect       Code = "cannot-elect"
	CodeCannotReturn      Code = "cannot-return"
	CodeLockHeld          Code = "lock-held"
	CodeEmptyCluster      Code = "empty-cluster"
	CodeStillFull         Code = "still-full"
	CodeQuorumHolds       Code = "quorum-holds"
	CodeHostUnusable      Code = "host-unusable"
	CodeHooksUnfit        Code = "hooks-unfit"
	CodeWrongData         Code = "wrong-data"
	CodeNeedsDowntime     Code = "needs-downtime"
)

// Codes of a rebuild's refusals and warnings.
const (
	CodeMachineUnreached Code = "machine-unreached"
	CodeNotGone          Code = "not-gone"
	CodeHooksMayWipe     Code = "hooks-may-wipe"
	CodeNoData           Code = "no-data"
	CodeUnclearSource    Code = "unclear-source"
	CodeDataSurvives     Code = "data-survives"
	CodeNoRoom           Code = "no-room"
	CodeInterfered       Code = "interfered"
	CodeGoneMajority     Code = "gone-majority"
	CodeDataPassedOver   Code = "data-passed-over"
	CodeMajorityIntact   Code = "majority-intact"
	CodeLeftStopped      Code = "left-stopped"
)

// Codes of the obstacles to an upgrade.
const (
	CodeUnknownVersion    Code = "unknown-version"
	CodeNotAllHealthy     Code = "not-all-healthy"
	CodeDowngrade         Code = "downgrade"
	CodeDowngradeUnderWay Code = "downgrade-in-progress"
	CodeUpgradeUnderWay   Code = "upgrade-in-progress"
	CodeSkipsMinor        Code = "skips-minor-version"
	CodePatchTooOld       Code = "patch-too-old"
	CodeAuthBlocksUpgrade Code = "auth-blocks-upgrade"
	CodeStoresDiffer      Code = "member-stores-differ"
	CodeRemovedFlags      Code = "removed-flags"
	CodeUpgradeUnverified Code = "upgrade-unverified"
)
