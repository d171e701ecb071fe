# Cases for `promtool test rules`, with a sample a minute. Pods a and b are two replicas.
rule_files: [../../../deploy/chart/files/alerts.yaml]
tests:
  - name: quorum is lost with the machine of one replica, and the other restarts
    interval: 1m
    input_series:
      - {series: 'quorate_quorum{control_plane="local", etcd_cluster="main", pod="a", instance="a"}', values: '1 1 stale'}
      - {series: 'quorate_quorum{control_plane="local", etcd_cluster="main", pod="b", instance="b"}', values: '1 1 0 stale 0 0 0 1'}
      - {series: 'quorate_quorum{control_plane="cut-off", etcd_cluster="main", pod="a", instance="a"}', values: '0x9'}
      - {series: 'quorate_quorum{control_plane="cut-off", etcd_cluster="main", pod="b", instance="b"}', values: '1x9'}
    alert_rule_test:
      - {eval_time: 2m, alertname: QuorateQuorumLost}
      - eval_time: 5m
        alertname: QuorateQuorumLost
        exp_alerts:
          - exp_labels: {severity: critical, control_plane: local, etcd_cluster: main}
            exp_annotations:
              summary: etcd cluster main of local has lost quorum
              description: No member can be removed now. quorate status says which voters to bring back.
      - {eval_time: 7m, alertname: QuorateQuorumLost}

  - name: three voters have no tolerance; one never has
    interval: 1m
    input_series:
      - {series: 'quorate_voters{control_plane="local", etcd_cluster="main", pod="a", instance="a"}', values: '3x20'}
      - {series: 'quorate_fault_tolerance{control_plane="local", etcd_cluster="main", pod="a", instance="a"}', values: '1 0x19'}
      - {series: 'quorate_voters{control_plane="local", etcd_cluster="main", pod="b", instance="b"}', values: '3x20'}
      - {series: 'quorate_fault_tolerance{control_plane="local", etcd_cluster="main", pod="b", instance="b"}', values: '1 0x19'}
      - {series: 'quorate_voters{control_plane="single", etcd_cluster="main", pod="a", instance="a"}', values: '1x20'}
      - {series: 'quorate_fault_tolerance{control_plane="single", etcd_cluster="main", pod="a", instance="a"}', values: '0x20'}
    alert_rule_test:
      - {eval_time: 15m, alertname: QuorateNoFaultTolerance}
      - eval_time: 16m
        alertname: QuorateNoFaultTolerance
        exp_alerts:
          - exp_labels: {severity: critical, control_plane: local, etcd_cluster: main}
            exp_annotations:
              summary: etcd cluster main of local cannot lose another voter
              description: Restart nothing. quorate status says what to mend.

  - name: a voter is unhealthy to both replicas
    interval: 1m
    input_series:
      - {series: 'quorate_voters{control_plane="local", etcd_cluster="main", pod="a", instance="a"}', values: '5x30'}
      - {series: 'quorate_voters{control_plane="local", etcd_cluster="main", pod="b", instance="b"}', values: '5x30'}
      - {series: 'quorate_healthy_voters{control_plane="local", etcd_cluster="main", pod="a", instance="a"}', values: '3x30'}
      - {series: 'quorate_healthy_voters{control_plane="local", etcd_cluster="main", pod="b", instance="b"}', values: '5x9 4x20'}
    alert_rule_test:
      - {eval_time: 24m, alertname: QuorateVoterUnhealthy}
      - eval_time: 25m
        alertname: QuorateVoterUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, control_plane: local, etcd_cluster: main}
            exp_annotations:
              summary: etcd cluster main of local has 1 unhealthy voters
              description: A member whose machine still exists is never removed. Bring it back, or delete the machine.

  - name: a member has no machine
    interval: 1m
    input_series:
      - {series: 'quorate_orphan_members{control_plane="local", etcd_cluster="main", pod="a", instance="a"}', values: '0 1x40'}
      - {series: 'quorate_orphan_members{control_plane="local", etcd_cluster="main", pod="b", instance="b"}', values: '0 1x40'}
    alert_rule_test:
      - {eval_time: 30m, alertname: QuorateOrphanMember}
      - eval_time: 31m
        alertname: QuorateOrphanMember
        exp_alerts:
          - exp_labels: {severity: warning, control_plane: local, etcd_cluster: main}
            exp_annotations:
              summary: etcd cluster main of local keeps a member that has no machine
              description: It still answers, or cannot be shown to be dead. The OrphanMember Event has the command that removes it.

  - name: a machine is held while the replicas are replaced
    interval: 1m
    input_series:
      - {series: 'quorate_held_machines{control_plane="local", pod="a", instance="a"}', values: '0 1x8 stale'}
      - {series: 'quorate_held_machines{control_plane="local", pod="b", instance="b"}', values: '_x8 1x20'}
    alert_rule_test:
      - {eval_time: 15m, alertname: QuorateMachineHeld}
      - eval_time: 16m
        alertname: QuorateMachineHeld
        exp_alerts:
          - exp_labels: {severity: warning, control_plane: local}
            exp_annotations:
              summary: local has a leaving machine that cannot safely go
              description: The machine's Held Event says why, and what to do.

  - name: a step fails for the first time, and later again
    interval: 1m
    input_series:
      - {series: 'quorate_steps_total{control_plane="local", etcd_cluster="main", action="remove", state="failed", pod="a", instance="a"}', values: '_x5 1x34 2x30'}
      - {series: 'quorate_steps_total{control_plane="local", etcd_cluster="main", action="remove", state="done", pod="a", instance="a"}', values: '0+1x70'}
    alert_rule_test:
      - {eval_time: 4m, alertname: QuorateStepsFailing}
      - eval_time: 5m
        alertname: QuorateStepsFailing
        exp_alerts:
          - exp_labels: {severity: warning, control_plane: local, etcd_cluster: main, action: remove, state: failed, pod: a, instance: a}
            exp_annotations:
              summary: A remove step failed in local
              description: The Failed Event has etcd's reply.
      - {eval_time: 25m, alertname: QuorateStepsFailing}
      - eval_time: 41m
        alertname: QuorateStepsFailing
        exp_alerts:
          - exp_labels: {severity: warning, control_plane: local, etcd_cluster: main, action: remove, state: failed, pod: a, instance: a}
            exp_annotations:
              summary: A remove step failed in local
              description: The Failed Event has etcd's reply.
      - {eval_time: 60m, alertname: QuorateStepsFailing}

  - name: one replica cannot read
    interval: 1m
    input_series:
      - {series: 'quorate_readable{control_plane="local", pod="a", instance="a"}', values: '1 0x20'}
      - {series: 'quorate_readable{control_plane="local", pod="b", instance="b"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 10m, alertname: QuorateCannotRead}
      - eval_time: 11m
        alertname: QuorateCannotRead
        exp_alerts:
          - exp_labels: {severity: warning, control_plane: local}
            exp_annotations:
              summary: quorate cannot read the machines or the etcd of local
              description: Nothing is repaired there, and a deleted Machine is held. Its Events say what fails.

  - name: the leader loses the Lease, and then no replica runs
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{name="quorate", pod="a"}', values: '1x14 0x14 stale'}
      - {series: 'leader_election_master_status{name="quorate", pod="b"}', values: '0x29 stale'}
      - {series: 'leader_election_master_status{name="another", pod="c"}', values: '1x50'}
    alert_rule_test:
      - {eval_time: 24m, alertname: QuorateNoLeader}
      - eval_time: 25m
        alertname: QuorateNoLeader
        exp_alerts:
          - exp_labels: {severity: warning, name: quorate}
            exp_annotations:
              summary: No quorate controller is leading
              description: No replica runs, or none can write its Lease. Nothing is repaired, and a Machine that has quorate's hook cannot be deleted.
      - eval_time: 40m
        alertname: QuorateNoLeader
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No quorate controller is leading
              description: No replica runs, or none can write its Lease. Nothing is repaired, and a Machine that has quorate's hook cannot be deleted.
