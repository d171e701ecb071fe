# Machines whose etcd quorate cannot start by itself. With these hooks, replace, restart
# and rebuild still work. ssh and dataDir let quorate see and move the data.
apiVersion: quorate/v1
kind: ControlPlane
clusters:
  - name: main
    dataDir: /var/lib/etcd/default
machines:
  - {name: cp-1, address: 192.0.2.1}
  - {name: cp-2, address: 192.0.2.2}
  - {name: cp-3, address: 192.0.2.3}
ssh: {}
hooks:
  start: [./start-etcd]
  stop: [./stop-etcd]
  keepsData: true
