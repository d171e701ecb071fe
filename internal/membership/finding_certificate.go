package membership

import (
	"fmt"
	"slices"
	"time"
)

// certificateNotice is how long before it expires a certificate is reported.
const certificateNotice = 30 * 24 * time.Hour

// certificateFindings reports each certificate once, however many clusters use it.
func (v *View) certificateFindings() []Finding {
	var all []Finding
	var seen []Certificate
	check := func(c *Cluster, member MemberID, whose string, cert Certificate) {
		fault := cert.Fault(v.At)
		if fault == "" && cert.Fault(v.At.Add(certificateNotice)) == "" || member == 0 && slices.Contains(seen, cert) {
			return
		}
		seen = append(seen, cert)
		what := fmt.Sprintf("%s (%s)", whose, cert.Name)
		f := c.finding(CodeCertificateExpired, Critical, Remedy{Text: "Renew it; etcd reads a replaced certificate file without a restart"}, "%s %s", what, fault)
		switch {
		case fault == "":
			f.Code, f.Severity, f.Message = CodeCertificateExpiring, Warning, fmt.Sprintf("%s expires on %s", what, formatTime(cert.NotAfter))
		case v.At.Before(cert.NotBefore):
			f.Code, f.Remedy.Text = CodeCertificateNotYetValid, "Set the clocks right, or wait until then"
		}
		f.Member = member
		all = append(all, f)
	}
	for _, c := range v.Clusters {
		check(c, 0, "The client certificate", c.obs.ClientCertificate)
		for _, m := range c.Members {
			check(c, m.ID, "The certificate of "+m.Label(), m.Certificate)
			if peer := m.listener.Certificate; peer != m.Certificate {
				check(c, m.ID, "The peer certificate of "+m.Label(), peer)
			}
		}
		for _, a := range c.obs.Answers {
			if len(c.Members) == 0 {
				check(c, 0, "The certificate at "+a.URL, a.Certificate)
			}
			known := len(all)
			if check(c, 0, "The CA certificate", a.Issuer); len(all) > known {
				all[known].Remedy.Text = "Give every member and client the next CA before then; etcd reads its CA files only when it starts"
			}
		}
	}
	return all
}
