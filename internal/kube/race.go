package kube

import (
	"net"
	"time"
)

// route is one way to an address. Its dial must end by itself.
type route struct {
	dial func() (net.Conn, error)
	err  error
}

// race starts each route when the one before it has failed or used up its head
// start, and returns the first connection. If there is none, every route has its
// err. A loser that connects later is closed.
func race(routes []*route) (net.Conn, *route) {
	type finish struct {
		route *route
		dialResult
	}
	finishes := make(chan finish, len(routes))
	running := 0
	for waiting := routes; len(waiting) > 0 || running > 0; {
		var next <-chan time.Time
		if len(waiting) > 0 {
			go func(r *route) {
				conn, err := r.dial()
				finishes <- finish{r, dialResult{conn, err}}
			}(waiting[0])
			waiting, running, next = waiting[1:], running+1, time.After(headStart)
		}
		select {
		case <-next:
		case f := <-finishes:
			running--
			if f.err != nil {
				f.route.err = f.err
				continue
			}
			go func() {
				for range running {
					(<-finishes).discard()
				}
			}()
			return f.conn, f.route
		}
	}
	return nil, nil
}

type dialResult struct {
	conn net.Conn
	err  error
}

func (r dialResult) discard() {
	if r.err == nil {
		_ = r.conn.Close()
	}
}
