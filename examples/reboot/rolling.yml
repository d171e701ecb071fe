# Runs a file of tasks on the etcd hosts, one after another:
#
#   ansible-playbook -i hosts.ini rolling.yml -e work=/path/to/tasks.yml
#
# The tasks may restart etcd or reboot, as often as they need. If one fails, the play
# stops, and that host stays reserved until you release it. quorate must be installed on
# every host.
- name: Work on the etcd hosts without losing quorum
  hosts: etcd
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  become: true
  vars:
    # What quorate status calls this host.
    machine: "{{ inventory_hostname }}"
  tasks:
    - name: Choose a name that no other run has
      ansible.builtin.set_fact:
        holder: "ansible-{{ 1000000000 | random }}"

    - name: Wait until etcd can spare the host, and reserve it
      ansible.builtin.command:
        argv: [quorate, reserve, "{{ machine }}", --holder, "{{ holder }}", --until-released, --for=2h, --wait, --timeout=30m]

    - name: Do the work
      ansible.builtin.include_tasks: "{{ work }}"

    - name: Wait until its members are healthy and caught up
      ansible.builtin.command:
        argv: [quorate, wait, "{{ machine }}", --timeout=15m]
      changed_when: false

    - name: Release the host
      ansible.builtin.command:
        argv: [quorate, release, "{{ machine }}", --holder, "{{ holder }}"]
