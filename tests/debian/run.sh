#!/bin/sh
# Usage: run.sh BUILD PROOF...
# Runs each of this folder's proofs in a new minimal Debian root under BUILD, as an ordinary user in
# a fresh clone of HEAD, with the packages of `make deb` in /debs. Needs root.
# DEBIAN_SUITE and DEBIAN_MIRROR go to debootstrap.
set -eu

checkout=$(realpath "$(dirname "$0")/../..")
mkdir -p "$1/deb" "$1/roots"
build=$(realpath "$1")
shift

# The mounts and every process end with the namespaces, whatever becomes of the command.
inside() {
	# shellcheck disable=SC2016
	unshare --mount --pid --fork --kill-child --mount-proc="$root/proc" sh -ec '
		mount -t tmpfs shm "$0/dev/shm"
		mount -t devpts -o newinstance,ptmxmode=666 pts "$0/dev/pts"
		mount -t sysfs -o ro sys "$0/sys"
		exec chroot "$0" env -i PATH=/usr/sbin:/usr/bin sh -ec "$1"' "$root" "$1"
}

# A proof that installs a kernel goes on in an emulated machine, which has no network.
boot() {
	mke2fs -q -F -t ext4 -d "$root" "$root.img" 4G
	timeout 3000 qemu-system-x86_64 -accel tcg -cpu Nehalem -m 2G -nographic -nic none -no-reboot \
		-drive "file=$root.img,format=raw,if=virtio" \
		-kernel "$root/vmlinuz" -initrd "$root/initrd.img" \
		-append 'root=/dev/vda rw console=ttyS0 quiet panic=-1' </dev/null | tee "$root.console"
	rm "$root.img"
	grep -q '^the booted machine passed' "$root.console"
}

for proof; do
	root=$build/roots/$proof
	rm -rf "$root"
	echo "== $proof: making $root"
	debootstrap --variant=minbase --include=git,make,sudo "${DEBIAN_SUITE:-bookworm}" "$root" \
		${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$root.log"
	cp -r "$build/deb" "$root/debs"
	cp /etc/hosts "$root/etc/hosts"
	echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
	git -C "$checkout" bundle create --quiet "$root/clq.bundle" HEAD
	inside "useradd --create-home user
		su --login user --command 'git -c advice.detachedHead=false clone --quiet /clq.bundle clq &&
			cd clq && sh tests/debian/$proof.sh'"
	[ ! -e "$root/vmlinuz" ] || boot
	rm -rf "$root"
	echo "== $proof: passed"
done
