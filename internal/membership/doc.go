// Package membership decides what may be done to a control plane's etcd
// clusters. It does no I/O and reads no clock.
//
// An [Inventory] says which machines there are, and one [Observation] for each
// etcd cluster says what its addresses answered. [Assess] joins the two into a
// [View], which knows each member's health and machine. Everything else is a
// question put to a View: [View.Findings], [View.Plan], [View.CheckStop] and
// [View.CheckDestroy].
//
// Comments cite the safety rules by their numbers in docs/safety.md.
package membership
