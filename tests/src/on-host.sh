#!/bin/sh
# on-host NUMBER COMMAND...: runs a command on one of the test hosts.
# UCX tells hosts apart by their boot ids, and would otherwise use shared memory between them.
# shellcheck disable=SC2016
exec ip netns exec "STEM$1" unshare --uts sh -ec '
  hostname "host$1"
  mount -t tmpfs tmpfs /dev/shm
  mount --bind FOLDER/hosts /etc/hosts
  mount --bind "FOLDER/boot-id-$1" /proc/sys/kernel/random/boot_id
  shift
  exec "$@"' sh "$@"
