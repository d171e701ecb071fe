package membership

import (
	"slices"
	"time"
)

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

// CertificateUse says what a certificate is for.
type CertificateUse string

// The uses. The client's is the one that quorate presents.
const (
	ClientUse CertificateUse = "client"
	ServerUse CertificateUse = "server"
	PeerUse   CertificateUse = "peer"
	IssuerUse CertificateUse = "ca"
)

// UsedCertificate is a certificate that a round has seen. Member is zero if it is no one member's.
type UsedCertificate struct {
	Certificate
	Use    CertificateUse
	Member MemberID
}

// Certificates returns each that the round has seen, once.
func (c *Cluster) Certificates() []UsedCertificate {
	var all []UsedCertificate
	add := func(cert Certificate, use CertificateUse, member MemberID) {
		if used := (UsedCertificate{cert, use, member}); cert != (Certificate{}) && !slices.Contains(all, used) {
			all = append(all, used)
		}
	}
	add(c.Observation.ClientCertificate, ClientUse, 0)
	for _, m := range c.Members {
		add(m.Certificate, ServerUse, m.ID)
		add(m.Listener.Certificate, PeerUse, m.ID)
	}
	for _, a := range c.Observation.Answers {
		if len(c.Members) == 0 {
			add(a.Certificate, ServerUse, 0)
		}
		add(a.Issuer, IssuerUse, 0)
	}
	return all
}
