package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"

	"github.com/quorate-etcd/quorate/internal/membership"
	"github.com/quorate-etcd/quorate/internal/platform/layout"
	"github.com/quorate-etcd/quorate/internal/platform/rancher"
)

// A platformService is a k3s or RKE2 server, which writes its etcd's settings itself.
type platformService struct {
	service
	server rancher.Service
}

func errPlatformOwns(unit string) error {
	return fmt.Errorf("%s owns its etcd's settings and data, so quorate only stops and starts it", unit)
}

func findPlatformServices(root layout.Root) (found []*instance, unread error) {
	for _, distribution := range []rancher.Distribution{rancher.K3s, rancher.RKE2} {
		server, err := distribution.ReadService(root)
		if unread = errors.Join(unread, err); server.Unit != "" {
			s := platformService{service(server.Unit + ".service"), server}
			found = append(found, &instance{
				supervisor: s, kind: membership.PlatformService, unit: string(s.service),
				settings: server.Settings, dataDir: root.Path(server.Settings.DataDir()),
			})
		}
	}
	return found, unread
}

func (s platformService) check(ctx context.Context) (err error) {
	if s.server.KillAll != "" {
		_, err = exec.LookPath(s.server.KillAll)
	}
	return cmp.Or(err, s.service.check(ctx))
}

func (s platformService) stop(ctx context.Context) error {
	if err := s.service.stop(ctx); err != nil || s.server.KillAll == "" {
		return err
	}
	cmd := exec.CommandContext(ctx, s.server.KillAll)
	cmd.Env = append(cmd.Environ(), s.server.Env...)
	_, err := output(cmd)
	return err
}

func (s platformService) edit([]membership.Setting) ([]edit, error) {
	return nil, errPlatformOwns(string(s.service))
}
