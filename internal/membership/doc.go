// Package membership is the model of a control plane's etcd clusters: members,
// machines, matching, health and quorum arithmetic. It does no I/O, reads no clock
// and decides nothing about what to do.
//
// An [Inventory] says which machines there are, and one [Observation] for each etcd
// cluster says what its addresses answered. [Assess] joins the two into a [View],
// and [View.Inquiries] says what has yet to be asked.
//
// Comments cite the safety rules by their numbers in docs/safety.md.
package membership
