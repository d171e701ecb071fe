package datadir

import (
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// decodeRequest returns the request in an entry, or nil where there is none:
// in membership changes, a new leader's empty entry, and requests of the v2
// API, which 3.4 and 3.5 still use to publish names and versions.
func decodeRequest(e *raftpb.Entry) *etcdserverpb.InternalRaftRequest {
	var r etcdserverpb.InternalRaftRequest
	if e.GetType() != raftpb.EntryNormal || proto.Unmarshal(e.Data, &r) != nil || r.Header == nil {
		return nil
	}
	return &r
}

// changesData reports whether r can change keys, leases, users, roles or
// alarms. The rest only read, or describe the cluster that is being left.
func changesData(r *etcdserverpb.InternalRaftRequest) bool {
	switch operation(r) {
	case "", "range", "authenticate", "auth_status", "auth_user_get", "auth_user_list", "auth_role_get", "auth_role_list",
		"cluster_version_set", "cluster_member_attr_set", "downgrade_info_set", "downgrade_version_test":
		return false
	case "alarm":
		return r.Alarm.Action != etcdserverpb.AlarmRequest_GET
	}
	return true
}

// operation returns the name that etcd's protocol has for a request.
func operation(r *etcdserverpb.InternalRaftRequest) string {
	if r == nil {
		return ""
	}
	m := r.ProtoReflect()
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if f := fields.Get(i); f.Message() != nil && f.Name() != "header" && m.Has(f) {
			return string(f.Name())
		}
	}
	return ""
}

func firstKey(r *etcdserverpb.InternalRaftRequest) []byte {
	for _, op := range append(r.GetTxn().GetSuccess(), r.GetTxn().GetFailure()...) {
		if put := op.GetRequestPut(); put != nil {
			return put.Key
		}
		if del := op.GetRequestDeleteRange(); del != nil {
			return del.Key
		}
	}
	if r.Put != nil {
		return r.Put.Key
	}
	return r.GetDeleteRange().GetKey()
}
