package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// OSEnv is the environment of this process.
func OSEnv() Env {
	return Env{Program: os.Args[0], In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Getenv: os.Getenv}
}

// UntilInterrupted returns a context that ends when the process is asked to stop.
// A second request ends the process at once.
func UntilInterrupted() context.Context {
	// A reader that goes away, as head does, must not kill a run that holds the lock.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, cancel := context.WithCancelCause(context.Background())
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, os.Interrupt, syscall.SIGTERM)
	// A closed terminal sends SIGHUP more than once, so that one never ends the
	// process. Under nohup it stays ignored.
	hangups := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangups, syscall.SIGHUP)
	}
	go func() {
		select {
		case <-requests:
		case <-hangups:
		}
		signal.Stop(requests)
		cancel(errors.New("interrupted"))
	}()
	return ctx
}
