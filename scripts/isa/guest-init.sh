#!/bin/busybox sh
# shellcheck shell=sh
# The first process of the Bochs guest. It runs /job, and sends back its files over the second serial port.
/bin/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys

cd /out && sh /job
stty -F /dev/ttyS1 115200
tar -c . | gzip -1 | base64 >/dev/ttyS1
echo "guest finished"
# Setting a terminal's mode waits until its output has drained.
stty -F /dev/ttyS0 raw
poweroff -f
