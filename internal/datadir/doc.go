// Package datadir reads etcd data directories offline and builds a new
// one-voter cluster from one of them, or from a snapshot.
//
// It never writes to a source. What it makes is assembled under a temporary
// name and renamed into place, so an output either is whole or does not exist.
package datadir
