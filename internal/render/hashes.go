package render

import "github.com/quorate-etcd/quorate/internal/membership"

// Hashes is the result of check data.
type Hashes struct {
	Hashes []hashJSON `json:"hashes"`
}

type hashJSON struct {
	Cluster  string              `json:"cluster"`
	Member   membership.MemberID `json:"member"`
	Name     string              `json:"name"`
	Revision int64               `json:"revision"`
	// Hash is zero for a member that has not reached the others' revision.
	Hash            uint32 `json:"hash"`
	CompactRevision int64  `json:"compactRevision"`
}

// HashesResult lists the hashes that were taken for a view.
func HashesResult(view *membership.View) Hashes {
	result := Hashes{Hashes: []hashJSON{}}
	for _, c := range view.Clusters {
		for _, data := range c.Hashes().Copies {
			if m := c.Member(data.Member); m != nil {
				revision := min(data.Revision, c.Hashes().Revision)
				result.Hashes = append(result.Hashes, hashJSON{c.Spec.Name, m.ID, m.Name, revision, data.Digest.Hash, max(data.Digest.Compacted, 0)})
			}
		}
	}
	return result
}
