package membership

import "time"

// Certificate is what quorate needs to know of an X.509 certificate. The zero
// value is no certificate.
type Certificate struct {
	// Name is its file, or else its subject.
	Name                string
	NotBefore, NotAfter time.Time
}

// Fault says why the certificate is not valid at that time, if it is not.
func (c Certificate) Fault(at time.Time) string {
	switch {
	case c.NotAfter.IsZero():
	case at.After(c.NotAfter):
		return "expired on " + FormatTime(c.NotAfter)
	case at.Before(c.NotBefore):
		return "is not valid before " + FormatTime(c.NotBefore) + "; check the clocks of this host and of the one that issued it"
	}
	return ""
}

// FormatTime is how a certificate's dates are written.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
