package store

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/quorate-etcd/quorate/internal/document"
)

const (
	awsEndpoint = "https://s3.amazonaws.com"
	// attempts is how often a request is sent.
	attempts = 4
	// stall is how long a connection may carry nothing.
	stall              = time.Minute
	credentialsTimeout = 30 * time.Second
)

// S3Options say how to reach S3. What they leave open comes from AWS's usual
// variables, and then from its files.
type S3Options struct {
	// Endpoint is a URL, and CACert a file.
	Endpoint, CACert string
	// InstanceCredentials takes the role of the machine or the Pod in place of any
	// keys. Nothing else makes quorate call a metadata service.
	InstanceCredentials bool
}

func (o S3Options) connect(ctx context.Context) (*minio.Client, error) {
	profile, err := readProfile()
	if err != nil {
		return nil, err
	}
	endpoint, err := o.endpoint(profile)
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(cmp.Or(o.CACert, os.Getenv("AWS_CA_BUNDLE"), profile["ca_bundle"]))
	if err != nil {
		return nil, err
	}
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"])
	creds, err := o.credentials(ctx, profile, transport, region)
	if err != nil {
		return nil, err
	}
	return minio.New(endpoint.Host, &minio.Options{Creds: creds, Secure: endpoint.Scheme == "https", Transport: transport, Region: region, MaxRetries: attempts})
}

// awsSyntax lets a secret hold # and ; and end in a backslash, as AWS's own tools do.
var awsSyntax = ini.LoadOptions{AllowNestedValues: true, InsensitiveKeys: true, SpaceBeforeInlineComment: true, IgnoreContinuation: true}

// readProfile returns the settings of the profile in use, from AWS's two files.
func readProfile() (map[string]string, error) {
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	home, _ := os.UserHomeDir() // a service may have none
	settings := map[string]string{}
	for _, file := range []struct{ variable, base string }{{"AWS_CONFIG_FILE", "config"}, {"AWS_SHARED_CREDENTIALS_FILE", "credentials"}} {
		path := os.Getenv(file.variable)
		if path == "" && home == "" {
			continue
		}
		path = cmp.Or(path, filepath.Join(home, ".aws", file.base))
		text, err := document.Read(path, nil)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		parsed, err := ini.LoadSources(awsSyntax, text.Data)
		if err != nil {
			// The parser's error quotes the line, which may be a key.
			return nil, fmt.Errorf("%s cannot be read: its lines must be [PROFILE] or NAME = VALUE", path)
		}
		addSettings(settings, parsed.Section(name))
		addSettings(settings, parsed.Section("profile "+name))
		addSettings(settings, parsed.Section("services "+settings["services"]))
	}
	if len(settings) == 0 && name != "default" {
		return nil, fmt.Errorf("AWS_PROFILE is %q, and AWS's config and credentials files have no such profile", name)
	}
	return settings, nil
}

// addSettings adds a section's values, and those nested under a key as KEY.NAME.
func addSettings(settings map[string]string, section *ini.Section) {
	for _, key := range section.Keys() {
		settings[key.Name()] = key.Value()
		for _, line := range key.NestedValues() {
			name, value, _ := strings.Cut(line, "=")
			settings[key.Name()+"."+strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
}

func (o S3Options) endpoint(profile map[string]string) (*url.URL, error) {
	text := cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["s3.endpoint_url"], profile["endpoint_url"], awsEndpoint)
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.Path+u.RawQuery+u.Fragment != "" {
		return nil, errors.New("the S3 endpoint must be https://HOST[:PORT] or http://HOST[:PORT], with no user and no path")
	}
	return u, nil
}

// credentials picks one source and proves it. The client's own chain would hide
// their errors, and go on without any.
func (o S3Options) credentials(ctx context.Context, profile map[string]string, transport http.RoundTripper, region string) (*credentials.Credentials, error) {
	const remedy = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. To use the role of this machine or Pod, pass --s3-instance-credentials"
	creds, source := credentials.NewFileAWSCredentials("", ""), "AWS's files" // for SSO or credential_process
	switch {
	case o.InstanceCredentials:
		role := &credentials.IAM{Region: region, Client: &http.Client{Transport: transport, Timeout: credentialsTimeout}}
		// The field would also replace the addresses of a Pod's or a task's role.
		if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") == "" {
			role.Endpoint = strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
		}
		creds, source = credentials.New(role), "the role of this machine or Pod"
	case os.Getenv("AWS_ACCESS_KEY_ID")+os.Getenv("AWS_SECRET_ACCESS_KEY") != "":
		creds, source = credentials.NewEnvAWS(), "the environment"
	case profile["role_arn"] != "":
		return nil, errors.New("the AWS profile has a role_arn, and quorate cannot assume a role. Put the role's keys in the environment, as aws configure export-credentials --format env prints them")
	case profile["aws_access_key_id"]+profile["aws_secret_access_key"] != "":
		creds = credentials.NewStaticV4(profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"])
	}
	ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	switch keys, err := creds.GetWithContext(&credentials.CredContext{Client: &http.Client{Transport: transport}, Context: ctx}); {
	case err != nil && o.InstanceCredentials:
		return nil, fmt.Errorf("no S3 credentials from %s: %w", source, err)
	case ini.IsErrDelimiterNotFound(err): // it quotes the line
		return nil, fmt.Errorf("no S3 credentials from %s: they must be UTF-8, with lines of NAME = VALUE", source)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("no S3 credentials from %s: %w. %s", source, err, remedy)
	case keys.AccessKeyID == "" || keys.SecretAccessKey == "":
		return nil, errors.New("no S3 credentials were found. " + remedy)
	}
	return creds, nil
}

// newTransport trusts the CA in a file, if one is named, besides the system's.
func newTransport(caFile string) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn}, nil
	}
	if caFile == "" {
		return transport, nil
	}
	ca, err := document.Read(caFile, nil)
	if err != nil {
		return nil, fmt.Errorf("the CA of S3: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !pool.AppendCertsFromPEM(ca.Data) {
		return nil, fmt.Errorf("the CA of S3: %s has no PEM certificate", caFile)
	}
	transport.TLSClientConfig.RootCAs = pool
	return transport, nil
}

// An impatientConn fails once nothing has moved either way for [stall]. HTTP has no
// such limit within a body.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stall)) // it fails only where the read does
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stall)) // it fails only where the write does
	return c.Conn.Write(p)
}
