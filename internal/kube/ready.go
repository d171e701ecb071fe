package kube

import (
	"context"
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Revision returns that of the etcd data which the API server serves, once it is ready.
func (c *Client) Revision(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if err := c.rest.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); apierrors.IsInternalError(err) {
		return 0, errors.New("/readyz says that it is not ready") // its own words list every check
	} else if err != nil {
		return 0, err
	}
	var list corev1.NamespaceList
	if err := c.read(ctx, c.rest.Get().Resource("namespaces").Param("limit", "1"), &list); err != nil {
		return 0, err
	}
	return strconv.ParseInt(list.ResourceVersion, 10, 64)
}
