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
		left := cert.NotAfter.Sub(v.At)
		if cert.NotAfter.IsZero() || left > certificateNotice || member == 0 && slices.Contains(seen, cert) {
			return
		}
		seen = append(seen, cert)
		what, date := fmt.Sprintf("%s (%s)", whose, cert.Name), cert.NotAfter.UTC().Format(time.RFC3339)
		f := c.finding(CodeCertificateExpiring, Warning, Remedy{Text: "Renew it; etcd reads a replaced certificate file without a restart"}, "%s expires on %s", what, date)
		if left < 0 {
			f.Code, f.Severity, f.Message = CodeCertificateExpired, Critical, fmt.Sprintf("%s expired on %s", what, date)
		}
		f.Member = member
		all = append(all, f)
	}
	for _, c := range v.Clusters {
		check(c, 0, "The client certificate", c.obs.ClientCertificate)
		for _, m := range c.Members {
			check(c, m.ID, "The certificate of "+m.Label(), m.Certificate)
		}
		if len(c.Members) == 0 {
			for _, a := range c.obs.Answers {
				check(c, 0, "The certificate at "+a.URL, a.Certificate)
			}
		}
	}
	return all
}
