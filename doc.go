// Package quorate changes the membership of a control plane's etcd clusters without
// losing quorum. It is for operators and installers, and is the planner and the loop
// that the quorate command runs.
//
// There are three steps: observe, plan and apply.
//
//	cp, err := quorate.New(quorate.Config{
//		Clusters: []quorate.Cluster{{Name: "main", Endpoints: urls, TLS: tlsConfig}},
//	})
//	if err != nil {
//		return err
//	}
//	defer cp.Close()
//
//	state, err := cp.Observe(ctx)
//	if err != nil {
//		return err
//	}
//	plan, err := state.Plan(quorate.Remove("cp-3"))
//	if err != nil {
//		return err // a *Refusal, which says why and what to do
//	}
//	return cp.Apply(ctx, plan)
//
// [Remove] takes members out by name. [Converge] makes the members match
// [Config.Machines]. [State.CheckStop] says whether machines may be drained or rebooted,
// and [State.CheckDestroy] whether they may be deleted.
//
// # Safety
//
// A voter counts as healthy only if it has just served a linearizable read. The healthy
// voters must be a majority before and after every step, and able to elect a leader. A
// machine that is reserved for a drain or a reboot counts as down. Dead members go first
// and the leader last, after handing over. New members join as learners. With
// several clusters, a live machine's removal is checked in all before it starts in any.
//
// Only [ControlPlane.Apply] writes. It holds a lock in etcd that the command and the
// controller respect too, and observes and checks again before each step. It stores no
// progress: after a crash or an error, observe, plan and apply again.
//
// Keep a machine running until Apply has removed its members. The package never
// starts or stops etcd, and never touches its files.
//
// The rules, and what can still go wrong, are in [the safety model].
//
// # Errors
//
//   - A [*Refusal] means that the request is unsafe, or was not understood.
//   - [ErrWaiting] means that the work is not finished. Come back later.
//   - [ErrUnknown] means that a change may yet take effect. Destroy nothing, and come back.
//   - [ErrNoQuorum] means that a person must bring members back, or recover the cluster.
//
// Test for them with [errors.As] and [errors.Is]. One error can hold several.
//
// # Compatibility
//
// Exported names and the values of [Code] keep working from one release to the next.
// Structs may gain fields, and string types may gain values. Sentences may change.
//
// [the safety model]: https://github.com/quorate-etcd/quorate/blob/main/docs/safety.md
package quorate
