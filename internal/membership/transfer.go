package membership

import "time"

// Transfer is how far a leader has got with sending its database to a learner. It is an
// estimate for people, and no decision rests on it. It is zero if nothing is known.
type Transfer struct {
	// Sent is about how many bytes have left, and Took is in how long.
	Sent int64
	Took time.Duration
	// Complete is set once the learner has the whole file.
	Complete bool
}
