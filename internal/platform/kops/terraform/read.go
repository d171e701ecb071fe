// Package terraform finds, in the JSON form of a Terraform or OpenTofu plan, the
// etcd volumes and control-plane groups that kops defines, and what the plan
// would do to them. It also lists the changes that it cannot place.
package terraform

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/quorate-etcd/quorate/internal/document"
)

// MaxSize is the largest plan that [Read] accepts, in bytes.
const MaxSize = 2 << 30

// maxDepth is far beyond the nesting of any module tree.
const maxDepth = 500

const howToExport = "pass the output of: terraform show -json PLANFILE"

// Read reads the output of `terraform show -json PLANFILE` from path, or from
// stdin if path is "-". It holds one resource in memory at a time, since plans
// run to hundreds of megabytes.
func Read(path string, stdin io.Reader) (*Plan, error) {
	stream, err := document.Open(path, stdin, MaxSize)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	plan, err := read(bufio.NewReader(stream))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stream.Name, err)
	}
	return plan, nil
}

func read(in *bufio.Reader) (*Plan, error) {
	if magic, _ := in.Peek(4); string(magic) == "PK\x03\x04" { // the decoder meets any error again
		return nil, errors.New("this is a binary plan file; " + howToExport)
	}
	r := reader{decoder: json.NewDecoder(in), sections: map[string]bool{}}
	switch first, err := r.decoder.Token(); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty; " + howToExport)
	case err != nil:
		return nil, r.explain(err)
	case first != json.Delim('{'):
		return nil, errors.New("this is not a Terraform plan; " + howToExport)
	}
	if err := r.fields(r.section); err != nil {
		return nil, r.explain(err)
	}
	if err := r.validate(); err != nil {
		return nil, err
	}
	if _, err := r.decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the plan; check one plan at a time")
	}
	return r.found.plan(), nil
}

type reader struct {
	decoder *json.Decoder
	// raw is reused from one resource to the next.
	raw      json.RawMessage
	sections map[string]bool
	header   tfjson.Plan
	errored  bool
	found    resources
}

func (r *reader) section(key string) error {
	r.sections[key] = true
	switch key {
	case "format_version":
		return r.decoder.Decode(&r.header.FormatVersion)
	case "errored":
		return r.decoder.Decode(&r.errored)
	case "resource_changes":
		return r.list(key, r.change)
	case "action_invocations":
		return r.list(key, r.invocation)
	case "prior_state":
		// A plan made with -target lists the other resources only here.
		return r.walk(key, 0, r.state)
	}
	return r.walk(key, 0, r.skip)
}

// list hands each element of a section to element, which consumes it.
func (r *reader) list(key string, element func() error) error {
	switch open, err := r.decoder.Token(); {
	case err != nil || open == nil:
		return err
	case open != json.Delim('['):
		return fmt.Errorf("%s is not a list", key)
	}
	return r.elements(element)
}

// walk passes over one value. It steps into objects and nested modules, and
// hands each element of any other list to element, which consumes it.
func (r *reader) walk(key string, depth int, element func() error) error {
	if depth > maxDepth {
		return fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	token, err := r.decoder.Token()
	descend := func(key string) error { return r.walk(key, depth+1, element) }
	switch {
	case token == json.Delim('{'):
		return r.fields(descend)
	case token != json.Delim('['):
		return err
	case key == "child_modules":
		return r.elements(func() error { return descend("") })
	case key == "resources":
		return r.elements(element)
	}
	return r.elements(r.skip)
}

// fields calls value with each key of an object that has been opened.
func (r *reader) fields(value func(key string) error) error {
	return r.elements(func() error {
		token, err := r.decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string) // the decoder gives nothing else here
		return value(key)
	})
}

// elements calls next until the open list or object ends, and closes it.
func (r *reader) elements(next func() error) error {
	for r.decoder.More() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err := r.decoder.Token()
	return err
}

func (r *reader) skip() error { return r.decoder.Decode(&r.raw) }

// head is enough of a resource to tell whether the rest is worth decoding.
type head struct {
	Address string              `json:"address"`
	Type    string              `json:"type"`
	Mode    tfjson.ResourceMode `json:"mode"`
	Change  struct {
		Actions tfjson.Actions `json:"actions"`
	} `json:"change"`
}

func (h head) kind() kind {
	if h.Mode == tfjson.DataResourceMode {
		return bystander
	}
	return typeOf(h.Type).kind
}

// next consumes a resource, and leaves its text in r.raw.
func (r *reader) next() (h head, err error) {
	if err = r.skip(); err == nil {
		err = json.Unmarshal(r.raw, &h)
	}
	return h, err
}

func (r *reader) change() error {
	switch h, err := r.next(); {
	case err != nil, h.kind() == bystander:
		return err
	case len(h.Change.Actions) == 0:
		return fmt.Errorf("%q has no actions", h.Address)
	case h.kind() == unknown && fateOf(h.Change.Actions) == Kept:
		return nil
	}
	var c tfjson.ResourceChange
	if err := json.Unmarshal(r.raw, &c); err != nil {
		return err
	}
	return r.found.addChange(&c)
}

func (r *reader) state() error {
	if h, err := r.next(); err != nil || h.kind() == bystander || h.kind() == unknown {
		return err
	}
	var s tfjson.StateResource
	if err := json.Unmarshal(r.raw, &s); err != nil {
		return err
	}
	r.found.prior = append(r.found.prior, resource{Resource{Address: s.Address, Type: s.Type}, s.AttributeValues})
	return nil
}

// invocation records a provider's action, which can do anything, such as stop a machine.
func (r *reader) invocation() error {
	h, err := r.next()
	r.found.invoked = append(r.found.invoked, Resource{Address: h.Address, Type: h.Type, Fate: Invoked})
	return err
}

// validate tells a plan from Terraform's other JSON, none of which lists a
// deletion and all of which would therefore pass.
func (r *reader) validate() error {
	switch has := r.sections; {
	case has["@level"]:
		return errors.New("this is the log of terraform plan -json, not the plan; " + howToExport)
	case has["values"], has["lineage"]:
		return errors.New("this is Terraform state, not a plan; " + howToExport)
	case !has["resource_changes"] && !has["planned_values"]:
		return errors.New("this is not a Terraform plan; " + howToExport)
	case r.errored:
		return errors.New("planning failed, so the plan is incomplete; fix what Terraform reported and plan again")
	}
	return r.header.Validate()
}

func (r *reader) explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the plan is cut short; export it again")
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("not valid JSON near byte %d: %w; %s", r.decoder.InputOffset(), err, howToExport)
	}
	return err
}
