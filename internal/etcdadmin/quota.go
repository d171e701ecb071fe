package etcdadmin

import (
	"context"

	"github.com/coreos/go-semver/semver"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-etcd/quorate/internal/membership"
)

// defaultQuota is etcd's, unless --quota-backend-bytes is set.
const defaultQuota = 2 << 30

// quotaOf returns the quota that a Status reply gives. Releases before 3.6 give none,
// and those before 3.6.6 give the default as zero.
func quotaOf(reply *pb.StatusResponse) int64 {
	if v, err := semver.NewVersion(reply.GetVersion()); err == nil && reply.GetDbSizeQuota() == 0 && !v.LessThan(semver.Version{Major: 3, Minor: 6}) {
		return defaultQuota
	}
	return reply.GetDbSizeQuota()
}

// readQuota reads the quota of an older release from its metrics, or returns zero. It
// changes only with a restart, so it is kept for as long as the connection lasts.
func (l *memberConn) readQuota(ctx context.Context, id membership.MemberID) (quota int64) {
	_, t, err := l.connection()
	if err != nil {
		return 0
	}
	if t.note(func() { quota = t.quota }); quota != 0 {
		return quota
	}
	ctx, cancel := context.WithTimeout(ctx, l.cluster.cfg.ProbeTimeout)
	defer cancel()
	families, err := l.cluster.fetchMetrics(ctx, l.url)
	if _, own := byMember(families["etcd_server_id"], "server_id", 0)[id]; err != nil || !own {
		return 0
	}
	for _, metric := range families["etcd_server_quota_backend_bytes"].GetMetric() {
		quota = int64(metric.GetGauge().GetValue())
	}
	t.note(func() { t.quota = quota })
	return quota
}
