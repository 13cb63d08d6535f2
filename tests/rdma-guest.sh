#!/usr/bin/env bash
# Emulated guests that have a real verbs stack: each has a Soft-RoCE device, rxe0, on its eth0.
#
#   rdma-guest.sh prepare CACHE            unpacks QEMU and a kernel from Debian's packages
#   rdma-guest.sh boot CACHE FOLDER 1|2    runs so many guests, until it is ended or LIMIT seconds pass
#   rdma-guest.sh run FOLDER COMMAND       runs a shell command as root on node1, and exits as it does
#
# A guest sees the host's files read-only, and FOLDER as /run/out, where commands start. Two guests,
# node1 (10.88.0.1) and node2, are joined by a Unix socket and have no other network; `guest-rsh node2
# WORDS` stands in for ssh. Nothing is installed or loaded on the host, and KVM is not used.
set -euo pipefail

# In the order of loading. rxe asks for crc32 by name, and nothing in the guest would load it then.
modules=(virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci failover net_failover
  virtio_net netfs fscache 9pnet 9pnet_virtio 9p dummy crc32_generic udp_tunnel ip6_udp_tunnel configfs
  ib_core ib_uverbs ib_cm iw_cm rdma_cm rdma_ucm rdma_rxe)

download() { # FOLDER PACKAGE...
  mkdir -p "$1"
  (cd "$1" && apt-get -qq -o APT::Sandbox::User=root download "${@:2}")
}

# Unpacked, since installing QEMU would remove a newer qemu-utils.
unpack_tools() { # FOLDER
  local libraries deb
  mapfile -t libraries < <(apt-get -s install --no-install-recommends qemu-system-x86 |
    awk '/^Inst lib/ {print $2}')
  download "$1/debs" busybox-static qemu-system-{x86,common,data} seabios "${libraries[@]}"
  for deb in "$1"/debs/*.deb; do dpkg -x "$deb" "$1"; done
  rm -r "$1/debs"
  cp "$(find "$1" -type f -path '*/bin/busybox')" "$1/busybox"
}

make_image() { # CACHE KERNEL-PACKAGE
  local root=$1/root
  mkdir -p "$root"/{bin,modules,host}
  download "$1/debs" "$2"
  { echo '*/vmlinuz-*'; printf '*/%s.ko*\n' "${modules[@]}"; } >"$root/wanted"
  # Some kernels have some of these built in.
  dpkg --fsys-tarfile "$1"/debs/*.deb |
    tar -x -C "$root/modules" --transform 's,.*/,,' --wildcards -T "$root/wanted" 2>/dev/null || true
  mv "$root"/modules/vmlinuz-* "$1/vmlinuz"
  find "$root/modules" -name '*.xz' -exec xz -d {} +
  cp "$1/tools/busybox" "$root/bin/"
  cat >"$root/init" <<END
#!/bin/busybox sh
/bin/busybox --install -s /bin
for m in ${modules[*]}; do [ ! -f /modules/\$m.ko ] || insmod /modules/\$m.ko; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
mkdir /host/dev/shm /host/dev/pts
ln -s /proc/self/fd /host/dev/fd
mount -t devpts devpts /host/dev/pts
for folder in dev/shm run var/tmp; do mount -t tmpfs tmpfs /host/\$folder; done
mkdir /host/run/out
mount -t 9p -o trans=virtio,version=9p2000.L out /host/run/out
exec switch_root /host /bin/bash /run/out/.start
END
  chmod +x "$root/init"
  (cd "$root" && find . | bin/busybox cpio -o -H newc 2>/dev/null) >"$1/initrd"
  rm -r "$1/debs" "$root"
}

prepare() { # CACHE
  local kernel
  [ ! -f "$1/initrd" ] || return 0
  kernel=$(apt-cache depends linux-image-6.12-amd64 linux-image-amd64 2>/dev/null |
    awk '/Depends: linux-image/ && !found++ {print $2}' || true)
  if [ -z "$kernel" ] || [ "$(uname -m)" != x86_64 ]; then
    echo "rdma-guest.sh: the guests need Debian on x86-64, with current package lists" >&2
    return 1
  fi
  rm -rf "$1.part"
  unpack_tools "$1.part/tools"
  make_image "$1.part" "$kernel"
  mv -T "$1.part" "$1"
}

# The first process of a guest. The kernel's command line gives it `node`, `nodes` and `tools`.
# shellcheck disable=SC2016,SC2154
start() {
  export PATH=/run/bin:/usr/sbin:/usr/bin HOME=/var/tmp TMPDIR=/var/tmp
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm_rsh_agent=guest-rsh
  # Without this UCX 1.13 drops rxe's datagrams, and times out while connecting.
  export UCX_UD_VERBS_ETH_DGID_CHECK=n
  ulimit -l unlimited
  hostname "node$node"
  printf '127.0.0.1 localhost\n10.88.0.1 node1\n10.88.0.2 node2\n' >/run/hosts
  mount --bind /run/hosts /etc/hosts
  # PSM2 uses AVX, which this CPU lacks, and Open MPI loads it even when told not to use it.
  mount --bind /dev/null /usr/lib/x86_64-linux-gnu/libpsm2.so.2 || true
  export OMPI_MCA_mca_base_component_show_load_errors=0
  [ "$nodes" = 2 ] || ip link add eth0 type dummy
  ip link set lo up
  ip address add "10.88.0.$node/24" dev eth0
  ip link set eth0 mtu 4200 up
  rdma link add rxe0 type rxe netdev eth0
  mkdir /run/bin
  printf '%s\n' '#!/bin/sh' 'host=$1; shift' 'echo "$*" | "$tools/busybox" nc "$host" 514' >/run/bin/guest-rsh
  chmod +x /run/bin/guest-rsh
  cd /run/out
  if [ "$node" = 2 ]; then
    "$tools/busybox" nc -ll -p 514 -e sh -c 'read -r words; exec sh -c "$words" 2>&1' &
    touch .ready2
    wait
  fi
  until [ "$nodes" = 1 ] || [ -e .ready2 ]; do sleep 0.2; done
  touch .ready
  while :; do
    until [ -e .command ]; do sleep 0.1; done
    mv .command .running
    bash .running </dev/null >/run/stdout 2>/run/stderr
    echo $? >.ended
    cp /run/stdout .stdout
    cp /run/stderr .stderr
    mv .ended .status
  done
}

qemu() { # CACHE FOLDER NODES NODE FLAGS...
  local tools=$1/tools
  LD_LIBRARY_PATH=$tools/usr/lib/x86_64-linux-gnu:$tools/lib/x86_64-linux-gnu \
    QEMU_MODULE_DIR=$tools/usr/lib/x86_64-linux-gnu/qemu \
    exec timeout --foreground "${LIMIT:-900}" "$tools/usr/bin/qemu-system-x86_64" \
    -L "$tools/usr/share/qemu" -L "$tools/usr/share/seabios" -accel tcg -cpu Nehalem \
    -smp $((2 / $3)) -m $((3072 / $3)) -nodefaults -nic none -display none -no-reboot \
    -kernel "$1/vmlinuz" -initrd "$1/initrd" -serial "file:$2/node$4.log" \
    -append "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable cryptomgr.notests nodes=$3 node=$4 tools=\"$tools\"" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -virtfs "local,path=$2,mount_tag=out,security_model=none" "${@:5}" </dev/null
}

boot() { # CACHE FOLDER NODES
  local wire=stream,id=wire,addr.type=unix,addr.path=$2/.wire
  local card=virtio-net-pci,netdev=wire,romfile=,mac=02:00:00:00:00:0
  { declare -f start; echo start; } >"$2/.start"
  folder=$2
  trap 'touch "$folder/.gone"; jobs -p | xargs -r kill 2>/dev/null' EXIT
  if [ "$3" = 1 ]; then
    qemu "$@" 1 &
  else
    qemu "$@" 2 -netdev "$wire,server=on" -device "${card}2" &
    until [ -S "$2/.wire" ]; do
      kill -0 $!
      sleep 0.1
    done
    qemu "$@" 1 -netdev "$wire,server=off" -device "${card}1" &
  fi
  wait -n
}

run() { # FOLDER COMMAND
  rm -f "$1/.status"
  printf '%s\n' "$2" >"$1/.next"
  mv "$1/.next" "$1/.command"
  until [ -e "$1/.status" ]; do sleep 0.1; done
  cat "$1/.stdout"
  cat "$1/.stderr" >&2
  exit "$(cat "$1/.status")"
}

case ${1:-}/$# in
  prepare/2 | boot/4 | run/3) "$@" ;;
  *) sed -n '4,6s/^# *//p' "$0" >&2; exit 64 ;;
esac
