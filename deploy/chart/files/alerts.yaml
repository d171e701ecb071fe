# Prometheus alerting rules. The chart wraps them in a PrometheusRule; without the
# operator, load this file as it is.
#
# Every replica exports what it sees. Health is proved, so the best view counts.
groups:
  - name: quorate
    rules:
      - alert: QuorateQuorumLost
        expr: max without (instance, pod) (quorate_quorum) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "etcd cluster {{ $labels.etcd_cluster }} of {{ $labels.control_plane }} has lost quorum"
          description: "No member can be removed now. quorate status says which voters to bring back."
      - alert: QuorateNoFaultTolerance
        expr: max without (instance, pod) (quorate_fault_tolerance and quorate_voters > 1) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "etcd cluster {{ $labels.etcd_cluster }} of {{ $labels.control_plane }} cannot lose another voter"
          description: "Restart nothing. quorate status says what to mend."
      - alert: QuorateVoterUnhealthy
        expr: min without (instance, pod) (quorate_voters - quorate_healthy_voters) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "etcd cluster {{ $labels.etcd_cluster }} of {{ $labels.control_plane }} has {{ $value }} unhealthy voters"
          description: "A member whose machine still exists is never removed. Bring it back, or delete the machine."
      - alert: QuorateOrphanMember
        expr: max without (instance, pod) (quorate_orphan_members) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "etcd cluster {{ $labels.etcd_cluster }} of {{ $labels.control_plane }} keeps a member that has no machine"
          description: "It still answers, or cannot be shown to be dead. The OrphanMember Event has the command that removes it."
      - alert: QuorateMachineHeld
        expr: max without (instance, pod) (quorate_held_machines) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.control_plane }} has a leaving machine that cannot safely go"
          description: "The machine's Held Event says why, and what to do."
      - alert: QuorateStepsFailing
        # The second half catches a counter's first failure, which increase() misses.
        expr: >-
          increase(quorate_steps_total{state="failed"}[15m]) > 0
          or (quorate_steps_total{state="failed"} unless quorate_steps_total{state="failed"} offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.action }} step failed in {{ $labels.control_plane }}"
          description: "The Failed Event has etcd's reply."
      - alert: QuorateCannotRead
        # The replica that cannot read may be the one that leads.
        expr: min without (instance, pod) (quorate_readable) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "quorate cannot read the machines or the etcd of {{ $labels.control_plane }}"
          description: "Nothing is repaired there, and a deleted Machine is held. Its Events say what fails."
      - alert: QuorateNoLeader
        expr: >-
          max by (name) (leader_election_master_status{name=~".*quorate.*"}) == 0
          or absent(leader_election_master_status{name=~".*quorate.*"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No quorate controller is leading"
          description: "No replica runs, or none can write its Lease. Nothing is repaired, and a Machine that has quorate's hook cannot be deleted."
