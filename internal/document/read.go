// Package document turns the files that people hand to quorate into text and
// YAML. It is the one place that knows how editors and shells save them: byte
// order marks, UTF-16, line ends, anchors, JSON and Kubernetes lists.
package document

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file that [Read] accepts, in bytes.
const MaxSize = 16 << 20

// Stdin is the path that stands for standard input.
const Stdin = "-"

// ErrTooLarge marks input beyond a size limit.
var ErrTooLarge = errors.New("too large")

// File is a text file in memory.
type File struct {
	// Name is what messages call the file: its path, or "standard input".
	Name string
	// Data is valid UTF-8 with LF line ends and no byte order mark.
	Data []byte
}

// Read reads the text file at path, or stdin if path is [Stdin].
func Read(path string, stdin io.Reader) (File, error) {
	s, err := Open(path, stdin, MaxSize)
	if err != nil {
		return File{}, err
	}
	defer s.Close()
	data, err := io.ReadAll(s)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", s.Name, err)
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	// Files joined with cat carry a mark each.
	data = bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n"))
	f := File{Name: s.Name, Data: data}
	if err := f.checkText(); err != nil {
		return File{}, err
	}
	return f, nil
}

// checkText is here because the YAML parser reports these faults without a line.
func (f File) checkText() error {
	line := 1
	for rest := f.Data; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == '\n':
			line++
		case r == utf8.RuneError && size == 1:
			return f.errorAt(line, "byte 0x%02x is not UTF-8: save the file as UTF-8 or UTF-16", rest[0])
		case r == '\x1b':
			return f.errorAt(line, "terminal colour codes in the text: save it again without colour")
		case r < ' ' && r != '\t', r == '\x7f':
			return f.errorAt(line, "control character %U: this is not a text file", r)
		}
		rest = rest[size:]
	}
	return nil
}

// Stream is a file decoded to UTF-8 as it is read, for input too large to hold
// in memory. Line ends are left as they are.
type Stream struct {
	// Name is what messages call the file: its path, or "standard input".
	Name string
	io.Reader
	io.Closer
}

// Open opens the text file at path, or stdin if path is [Stdin]. A file of more
// than limit bytes is refused with [ErrTooLarge]: at once if its size is known,
// else by the read that passes the limit.
func Open(path string, stdin io.Reader, limit int64) (*Stream, error) {
	name, source, err := openSource(path, stdin, limit)
	if err != nil {
		return nil, err
	}
	text, err := decode(bufio.NewReaderSize(&limitedReader{r: source, limit: limit}, 64<<10))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), source.Close())
	}
	return &Stream{Name: name, Reader: text, Closer: source}, nil
}

func openSource(path string, stdin io.Reader, limit int64) (string, io.ReadCloser, error) {
	if path == Stdin {
		if stdin == nil {
			return "", nil, errors.New("standard input cannot be read here: name a file")
		}
		return "standard input", io.NopCloser(stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s is a folder, not a file", path)
	case info.Size() > limit:
		err = fmt.Errorf("%s: %w", path, tooLarge(limit))
	default:
		return path, file, nil
	}
	return "", nil, errors.Join(err, file.Close())
}

// decode follows the byte order mark. Without one it relies, as YAML does, on the
// first character being ASCII.
func decode(r *bufio.Reader) (io.Reader, error) {
	peeked, err := r.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	unmarked := encoding.Nop
	switch head := string(peeked); {
	case head == "\xff\xfe\x00\x00", head == "\x00\x00\xfe\xff":
		return nil, errors.New("the file is UTF-32: save it as UTF-8 or UTF-16")
	case strings.HasPrefix(head, "\x1f\x8b"):
		return nil, errors.New("the file is compressed with gzip: unpack it first")
	case strings.IndexByte(head, 0) == 1:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(head) > 1 && head[0] == 0 && head[1] != 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return transform.NewReader(r, unicode.BOMOverride(unmarked.NewDecoder())), nil
}

// limitedReader fails past its limit, where io.LimitedReader would pass off the
// first part of a file as the whole.
type limitedReader struct {
	r           io.Reader
	limit, read int64
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.read += int64(n); l.read > l.limit {
		return 0, tooLarge(l.limit)
	}
	return n, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %s", ErrTooLarge, humanize.IBytes(uint64(max(limit, 0))))
}
