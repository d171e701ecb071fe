package terraform

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// attributes are a resource's values, whose shape only its provider knows.
type attributes map[string]any

func object(v any) attributes {
	m, _ := v.(map[string]any)
	return m
}

func (a attributes) text(key string) string {
	s, _ := a[key].(string)
	return s
}

func (a attributes) list(key string) []any {
	l, _ := a[key].([]any)
	return l
}

// block returns a nested block of which there is at most one.
func (a attributes) block(key string) attributes {
	if blocks := a.list(key); len(blocks) > 0 {
		return object(blocks[0])
	}
	return nil
}

// texts returns the entries of a list that are text.
func (a attributes) texts(key string) []string {
	var texts []string
	for _, entry := range a.list(key) {
		if text, ok := entry.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// only returns the text in a list of one.
func (a attributes) only(key string) string {
	if texts := a.texts(key); len(texts) == 1 {
		return texts[0]
	}
	return ""
}

// number also reads one that is given as text.
func (a attributes) number(key string) (float64, bool) {
	n, err := strconv.ParseFloat(fmt.Sprint(a[key]), 64)
	return n, err == nil
}

// ips returns the values that are IP addresses, at any depth.
func (a attributes) ips() []string {
	var ips []string
	for key := range a {
		for _, text := range append(a.texts(key), a.text(key)) {
			if ip, err := netip.ParseAddr(text); err == nil {
				ips = append(ips, ip.String())
			}
		}
		for _, block := range append(a.list(key), a[key]) {
			ips = append(ips, object(block).ips()...)
		}
	}
	slices.Sort(ips)
	return slices.Compact(ips)
}

// tagFields are where providers keep tags, as maps, as blocks, or as lists of text.
var tagFields = []string{"tags_all", "effective_labels", "terraform_labels", "tags", "labels", "tag"}

func (a attributes) tags() map[string]string {
	tags := map[string]string{}
	for _, field := range tagFields {
		pairs := object(a[field])
		for key := range pairs {
			tags[key] = pairs.text(key)
		}
		for _, entry := range a.list(field) {
			key, value := object(entry).text("key"), object(entry).text("value")
			if text, ok := entry.(string); ok {
				key, value = splitTag(text)
			}
			tags[key] = value
		}
	}
	return tags
}

// splitTag reads Scaleway's noprefix=KEY=VALUE, and DigitalOcean's KEY:VALUE.
func splitTag(tag string) (key, value string) {
	if key, value, ok := strings.Cut(strings.TrimPrefix(tag, "noprefix="), "="); ok {
		return key, value
	}
	key, value, _ = strings.Cut(tag, ":")
	return key, value
}

// changedFields returns the fields that differ after an update, or may.
func changedFields(before, after, unknown attributes) []string {
	changed := map[string]bool{}
	for field, value := range after {
		// Providers move between null and an empty value without changing anything.
		if !reflect.DeepEqual(before[field], value) && (!isEmpty(before[field]) || !isEmpty(value)) {
			changed[field] = true
		}
	}
	for field, marks := range unknown {
		if hasMark(marks) {
			changed[field] = true
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

func isEmpty(v any) bool {
	switch v := v.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	}
	return v == nil || reflect.ValueOf(v).IsZero()
}

// hasMark reports whether any part of a value is "known after apply".
func hasMark(marks any) bool {
	switch marks := marks.(type) {
	case []any:
		return slices.ContainsFunc(marks, hasMark)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(marks)), hasMark)
	}
	return marks == true
}
