# Takes hosts out of every etcd cluster, or fails if that would risk quorum.
# Run it before kubespray's remove-node.yml, with the same -e node=NAME[,NAME].
# quorate must be installed on the etcd hosts. The departing ones may be dead.
- name: Remove etcd members without losing quorum
  hosts: localhost
  gather_facts: false
  any_errors_fatal: true
  vars:
    named: "{{ query('inventory_hostnames', node) }}"
    departing: "{{ named | select('in', groups.etcd) | list }}"
    # Where quorate runs. If that host is dead, pass -e quorate_host=NAME.
    quorate_host: "{{ groups.etcd | reject('in', departing) | first }}"
    # As ansible-inventory --list, but with templates rendered and no secrets.
    listing: >-
      {%- set known = {} -%}
      {%- for host in groups.etcd -%}
        {%- set _ = known.update({host: {}}) -%}
        {%- for name in ['etcd_access_address', 'access_ip', 'ip', 'access_ip6', 'ip6', 'ansible_host'] if hostvars[host][name] is defined -%}
          {%- set _ = known[host].update({name: hostvars[host][name]}) -%}
        {%- endfor -%}
      {%- endfor -%}
      {{ {'etcd': {'hosts': groups.etcd}, '_meta': {'hostvars': known}} }}
  tasks:
    - name: Check that the hosts exist
      ansible.builtin.assert:
        that: named | length > 0
        fail_msg: "No host matches node={{ node }}"
        quiet: true

    - name: Take their members out
      when: departing | length > 0
      delegate_to: "{{ quorate_host }}"
      become: true
      check_mode: false # with --check, quorate is only asked for its plan
      block:
        - name: Plan the removal
          ansible.builtin.command:
            argv: "{{ ['quorate', 'remove', '--dry-run', '-o', 'json', '-f', '-'] + departing }}"
            stdin: "{{ listing | to_json }}"
          register: plan
          changed_when: ansible_check_mode and (plan.stdout | from_json).steps | length > 0

        # With a wrong address, a host would seem to have no member.
        - name: Check that every member is on a host of group etcd
          ansible.builtin.assert:
            that: strays | length == 0
            fail_msg: "No host has the address of {{ strays | join(', ') }}. Correct ip in the inventory, or run quorate remove for that member."
            quiet: true
          vars:
            members: "{{ (plan.stdout | from_json).clusters | map(attribute='members') | flatten }}"
            strays: "{{ members | reject('in', members | selectattr('machine', 'defined') | selectattr('machine') | list) | map(attribute='name') | list }}"

        - name: Remove the members
          ansible.builtin.command:
            argv: "{{ ['quorate', 'remove', '--yes', '-o', 'json', '-f', '-'] + departing }}"
            stdin: "{{ listing | to_json }}"
          register: removal
          changed_when: (removal.stdout | from_json).steps | selectattr('state', 'eq', 'done') | list | length > 0
          when: not ansible_check_mode

    # A host that was taken out of group etcd too early still holds its member.
    - name: Check that the hosts hold no member
      delegate_to: "{{ quorate_host }}"
      become: true
      ansible.builtin.command:
        argv: "{{ ['quorate', 'check', 'destroy', '-f', '-'] + named }}"
        stdin: "{{ listing | to_json }}"
      changed_when: false
      when: not ansible_check_mode
