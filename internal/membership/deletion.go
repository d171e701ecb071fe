package membership

// Deletion is how a machine stands with the hooks that can delay its destruction.
// The machine is present while it drains, and leaving once it waits at them.
type Deletion struct {
	Hook HookState
	// ProviderHook is set while the platform has a hook of its own there, which
	// runs after quorate's and removes the member. A provider serves only the
	// oldest deletion, and of two equally old the first in the inventory.
	ProviderHook bool
	// ProviderDiscounts is set if the provider's hook is the last one left, and its
	// own quorum check counts every machine that is being deleted as down.
	ProviderDiscounts bool
	// Nameless is set if the platform never learned what the machine's member is
	// called.
	Nameless bool
}

// HookState is the state of quorate's own deletion hook on one machine.
type HookState string

const (
	// Unhooked machines never had the hook, or a person took it off.
	Unhooked HookState = ""
	// Hooked machines cannot be destroyed, nor their member removed by the provider.
	Hooked HookState = "hooked"
	// HandedOver machines were left to the provider's hook.
	HandedOver HookState = "handed-over"
	// TakenBack machines are hooked again, but the provider may have begun.
	TakenBack HookState = "taken-back"
)

// Holds reports whether the hook is on the machine.
func (s HookState) Holds() bool { return s == Hooked || s == TakenBack }

// ProviderRemoves reports whether the platform will remove the machine's member itself.
func (m *Machine) ProviderRemoves() bool { return m.Deletion != nil && m.Deletion.ProviderHook }
