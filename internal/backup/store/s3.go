package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	s3Scheme = "s3://"
	// partSize is the memory that an upload takes. Without it, one of unknown size
	// takes 528 MiB. With S3's 10,000 parts it allows files of 156 GiB.
	partSize = 16 << 20
	// tidyTimeout bounds the clearing up after a run that has failed or was interrupted.
	tidyTimeout = 10 * time.Second
)

// A bucket is a store under a prefix of an S3 bucket.
type bucket struct {
	client *minio.Client
	// key is the prefix as it was written, with or without a last slash.
	name, key string
}

func openBucket(ctx context.Context, location string, opts S3Options) (*bucket, error) {
	name, key, _ := strings.Cut(location[len(s3Scheme):], "/")
	// The URL is not repeated: it may hold a password or a signature.
	if strings.Contains(location, "?") || strings.Contains(name, ":") || s3utils.CheckValidBucketName(name) != nil {
		return nil, errors.New("a store in S3 is written s3://BUCKET/PREFIX, with no password, port or query. For another server than AWS, pass --s3-endpoint")
	}
	if clean := strings.TrimSuffix(key, "/"); key != "" && (clean == "." || !fs.ValidPath(clean)) {
		return nil, fmt.Errorf("the prefix %q has an empty part, or one that is only dots", key)
	}
	client, err := opts.connect(ctx)
	if err != nil {
		return nil, err
	}
	return &bucket{client, name, key}, nil
}

// object returns the key of a file, or for "" the prefix that all of them have.
func (b *bucket) object(name string) string {
	if b.key == "" {
		return name
	}
	return strings.TrimSuffix(b.key, "/") + "/" + name
}

func (b *bucket) Locate(name string) string {
	if name == "" {
		return strings.TrimSuffix(s3Scheme+b.name+"/"+b.key, "/")
	}
	return s3Scheme + b.name + "/" + b.object(name)
}

// find tells whether the key is that of a file or of a store.
func (b *bucket) find(ctx context.Context) (Store, string, error) {
	if b.key == "" || strings.HasSuffix(b.key, "/") {
		return b, "", nil
	}
	info, err := b.client.StatObject(ctx, b.name, b.key, minio.StatObjectOptions{})
	switch status := minio.ToErrorResponse(err).StatusCode; {
	case err == nil && info.Size > 0:
		dir, name := path.Split(b.key)
		return &bucket{b.client, b.name, dir}, name, nil
	case err == nil, status == http.StatusNotFound: // an empty object marks a folder
		return b, "", nil
	case status == http.StatusForbidden:
		// A policy for PREFIX/* forbids PREFIX itself. And a listing's error has the cause.
		if files, err := b.List(ctx); err != nil || len(files) > 0 {
			return b, "", err
		}
	}
	return nil, "", b.explain("read", "", err)
}

func (b *bucket) List(ctx context.Context) (map[string]int64, error) {
	objects, err := b.list(ctx, "")
	sizes := map[string]int64{}
	for name, object := range objects {
		sizes[name] = object.Size
	}
	return sizes, err
}

// list returns the files whose names start with prefix.
func (b *bucket) list(ctx context.Context, prefix string) (map[string]minio.ObjectInfo, error) {
	objects := map[string]minio.ObjectInfo{}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.object(prefix)}) {
		if object.Err != nil {
			return nil, b.explain("list", "", object.Err)
		}
		if name := strings.TrimPrefix(object.Key, b.object("")); name != "" && !strings.Contains(name, "/") {
			objects[name] = object
		}
	}
	// A listing that is cancelled between two pages just ends.
	return objects, context.Cause(ctx)
}

func (b *bucket) Open(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	// The client's own GetObject sends nothing until it is read.
	body, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.object(name), minio.GetObjectOptions{})
	if err != nil {
		return nil, 0, b.explain("read", name, err)
	}
	read := func(p []byte) (int, error) {
		n, err := body.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			err = b.explain("read", name, err)
		}
		return n, err
	}
	return struct {
		io.Reader
		io.Closer
	}{readerFunc(read), body}, info.Size, nil
}

func (b *bucket) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	// A bucket with Object Lock takes nothing without an MD5.
	_, err := b.client.PutObject(ctx, b.name, b.object(name), content, size, minio.PutObjectOptions{PartSize: partSize, SendContentMd5: true})
	if err != nil && (size < 0 || size > partSize) {
		// The client aborts under the upload's own context, which may be what ended.
		ctx, cancel := Tidying(ctx)
		defer cancel()
		_ = b.client.RemoveIncompleteUpload(ctx, b.name, b.object(name)) // no listing shows the parts
	}
	return b.explain("upload", name, err)
}

// Tidying returns a context for clearing up, which outlasts ctx by a little.
func Tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	return b.explain("remove", name, b.client.RemoveObject(ctx, b.name, b.object(name), minio.RemoveObjectOptions{}))
}

// explain adds the place to an error, and what to do about it.
func (b *bucket) explain(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	server := b.client.EndpointURL().Host
	switch reply := minio.ToErrorResponse(err); reply.Code {
	case minio.NoSuchKey:
		err = fs.ErrNotExist
	case minio.NoSuchBucket:
		err = fmt.Errorf("%s has no bucket %s. Check the name, or create it: quorate creates no bucket", server, b.name)
	case minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch:
		err = fmt.Errorf("%s does not accept the credentials (%s). Check the access key, the secret key and the endpoint", server, reply.Code)
	case minio.AccessDenied:
		err = fmt.Errorf("%s denies access (%s). Check the policy of these credentials", server, strings.TrimSuffix(reply.Message, "."))
	case "":
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			err = fmt.Errorf("%w. If the server has a CA of its own, pass --s3-cacert", err)
		}
	default:
		err = fmt.Errorf("%s answers %s: %s", server, reply.Code, strings.TrimSuffix(reply.Message, "."))
	}
	return fmt.Errorf("cannot %s %s: %w", verb, b.Locate(name), err)
}
