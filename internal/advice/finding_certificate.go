package advice

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// certificateNotice is how long before it expires a certificate is reported.
const certificateNotice = 30 * 24 * time.Hour

// certificateFindings reports each certificate once, however many clusters use it.
func (a adviser) certificateFindings() []Finding {
	var all []Finding
	var seen []membership.Certificate
	check := func(c *membership.Cluster, member membership.MemberID, whose string, cert membership.Certificate) {
		fault := cert.Fault(a.At)
		if fault == "" && cert.Fault(a.At.Add(certificateNotice)) == "" || member == 0 && slices.Contains(seen, cert) {
			return
		}
		seen = append(seen, cert)
		what := fmt.Sprintf("%s (%s)", whose, cert.Name)
		f := finding(c, CodeCertificateExpired, Critical, Remedy{Text: "Renew it; etcd reads a replaced certificate file without a restart"}, "%s %s", what, fault)
		switch {
		case fault == "":
			f.Code, f.Severity, f.Message = CodeCertificateExpiring, Warning, fmt.Sprintf("%s expires on %s", what, membership.FormatTime(cert.NotAfter))
		case a.At.Before(cert.NotBefore):
			f.Code, f.Remedy.Text = CodeCertificateNotYetValid, "Set the clocks right, or wait until then"
		}
		f.Member = member
		all = append(all, f)
	}
	for _, c := range a.Clusters {
		check(c, 0, "The client certificate", c.Observation.ClientCertificate)
		for _, m := range c.Members {
			check(c, m.ID, "The certificate of "+m.Label(), m.Certificate)
			if peer := m.Listener.Certificate; peer != m.Certificate {
				check(c, m.ID, "The peer certificate of "+m.Label(), peer)
			}
		}
		for _, answer := range c.Observation.Answers {
			if len(c.Members) == 0 {
				check(c, 0, "The certificate at "+answer.URL, answer.Certificate)
			}
			known := len(all)
			if check(c, 0, "The CA certificate", answer.Issuer); len(all) > known {
				all[known].Remedy.Text = "Give every member and client the next CA before then; etcd reads its CA files only when it starts"
			}
		}
	}
	return all
}
