#!/bin/sh
# The packages under a running systemd. run.sh calls this to prepare the root, and then boots it.
set -eux

if [ ! -d /run/systemd/system ]; then
	sudo apt-get update -qq
	sudo DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		linux-image-cloud-amd64 systemd-sysv pocl-opencl-icd \
		ocl-icd-libopencl1 libinih1 libjansson4 libuv1 >/dev/null
	sudo tee /etc/systemd/system/proof.service <<-END
		[Unit]
		SuccessAction=poweroff
		FailureAction=poweroff
		[Service]
		ExecStart=sh $(realpath "$0")
		StandardOutput=tty
		[Install]
		WantedBy=multi-user.target
	END
	sudo systemctl enable proof.service
	sudo systemctl mask serial-getty@ttyS0.service
	exit
fi

trap 'journalctl --no-pager -u clqd' EXIT

sum() {
	echo 1,2,4 | runuser -u user -- clq reduce sum - --quiet
}

dpkg -i /debs/clq_*.deb
systemctl is-active clqd.socket
test "$(systemctl is-active clqd.service)" = inactive
sum 2>&1 | grep 'not in the group clq'
usermod -aG clq user
test "$(sum)" = 7
first=$(systemctl show --value -p MainPID clqd)
test "$(stat -c %U "/proc/$first")" = clq

sed -i 's/^;budget_ms = auto/budget_ms = 40/' /etc/clq/clqd.ini
systemctl reload clqd
clq devices | grep 'budget_ms  *40 '

# As in an upgrade.
dpkg -i /debs/clq_*.deb
test "$(sum)" = 7
test "$(systemctl show --value -p MainPID clqd)" != "$first"
clq devices | grep 'budget_ms  *40 '
ls /var/cache/clq/* /var/lib/clq

dpkg --purge clq
test "$(systemctl is-active clqd.service)" = inactive
test -z "$(find /etc /run /var/lib /var/cache -name '*clq*')"
echo the booted machine passed
