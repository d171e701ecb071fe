package datadir

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protowire"
)

// parseLogName returns a log file's place in the sequence and the index that
// was next when the file was begun.
func parseLogName(path string) (seq, index uint64, ok bool) {
	_, err := fmt.Sscanf(filepath.Base(path), "%016x-%016x.wal", &seq, &index)
	return seq, index, err == nil && filepath.Ext(path) == ".wal"
}

// filesFrom drops the files that end before index. They hold nothing that the
// database lacks, so damage in them does not stand in a recovery's way.
func filesFrom(files []string, index uint64) ([]string, error) {
	for i := len(files) - 1; i > 0; i-- {
		seq, first, _ := parseLogName(files[i])
		if first <= index {
			return files[i:], nil
		}
		if previous, _, _ := parseLogName(files[i-1]); previous+1 != seq {
			return nil, damaged(filepath.Dir(files[i]), "the file before %s is missing", filepath.Base(files[i]))
		}
	}
	return files, nil
}

// checkLogUnlocked asks, without taking it, for the lock that etcd holds on
// its newest log file.
func checkLogUnlocked(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
		return fmt.Errorf("%w: %s is locked", ErrRunning, path)
	}
	return nil
}

// readRecords hands visit one record at a time, where wal.ReadAll would hold
// them all in memory and take a hole in the log for its end. It reports whether
// the last record is torn, which is what a crash leaves and loses nothing that
// the member had acknowledged.
func readRecords(ctx context.Context, files []string, visit func(path string, rec *walpb.Record) error) (torn bool, err error) {
	var crc uint32
	for i, path := range files {
		crc, torn, err = readLogFile(ctx, path, crc, visit)
		if err != nil {
			return false, err
		}
		if torn && i < len(files)-1 {
			return false, damaged(path, "it is incomplete, but a later file exists")
		}
	}
	return torn, nil
}

func readLogFile(ctx context.Context, path string, seed uint32, visit func(string, *walpb.Record) error) (crc uint32, torn bool, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, false, err
	}
	defer f.Close()
	decoder := wal.NewDecoder(fileutil.NewFileReader(f))
	for ctx.Err() == nil {
		var rec walpb.Record
		err := decoder.Decode(&rec)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			torn = !errors.Is(err, io.EOF)
			return decoder.LastCRC(), torn, checkTail(f, decoder.LastOffset(), torn)
		case err != nil:
			return 0, false, damaged(path, "the record at byte %d is unreadable (%v)", decoder.LastOffset(), err)
		case rec.GetType() != wal.CrcType:
			if err := visit(path, &rec); err != nil {
				return 0, false, err
			}
		case seed != 0 && rec.GetCrc() != seed:
			return 0, false, damaged(path, "it does not continue the file before it")
		default:
			decoder.UpdateCRC(rec.GetCrc())
		}
	}
	return 0, false, ctx.Err()
}

// checkTail makes sure that the log ends where the decoder stopped: etcd
// preallocates its files, so nothing but zeros may follow the last record.
func checkTail(f *os.File, offset int64, torn bool) error {
	end := offset
	if torn {
		end += tornLength(f, offset)
	}
	buf, zeros := make([]byte, 256<<10), make([]byte, 256<<10)
	for {
		n, err := f.ReadAt(buf, end)
		if !bytes.Equal(buf[:n], zeros[:n]) {
			return damaged(f.Name(), "it cannot be read past byte %d, but more records follow", offset)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		end += int64(n)
	}
}

// tornLength returns how many bytes the unfinished record at offset may cover.
// Its frame has no checksum, and a flipped bit there could swallow the rest of
// the log, so the frame counts only if the record inside gives the same length.
func tornLength(f *os.File, offset int64) int64 {
	const frameSize, lengthBits = 8, 56
	var head [32]byte
	_, _ = f.ReadAt(head[:], offset) // what lies past the end reads as zeros
	length := binary.LittleEndian.Uint64(head[:]) & (1<<lengthBits - 1)
	rest := head[frameSize:]
	for range 3 { // type, checksum, length of the data
		_, kind, tagSize := protowire.ConsumeTag(rest)
		if tagSize < 0 {
			break
		}
		value, valueSize := protowire.ConsumeVarint(rest[tagSize:])
		if valueSize < 0 {
			break
		}
		rest = rest[tagSize+valueSize:]
		header := uint64(len(head) - frameSize - len(rest))
		if kind == protowire.BytesType && value < math.MaxInt32 && header+value == length {
			return frameSize + int64(length)
		}
	}
	return int64(len(head))
}
