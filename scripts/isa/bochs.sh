#!/bin/bash
# Usage: bochs.sh DEPS MODEL KBENCH FOLDER <SCRIPT
# Boots Linux on a Bochs CPU model, runs the shell script on standard input there with KBENCH on its PATH, and
# copies the files that it leaves in its working folder to FOLDER, beside the logs. Fails if the guest didn't
# get that far. DEPS holds what setup.sh fetched.
set -euo pipefail

deps=$(realpath "$1") model=$2 kbench=$(realpath "$3") folder=$(realpath -m "$4")
bochs=$deps/bochs libraries=$deps/bochs/usr/lib/x86_64-linux-gnu
work=$folder/guest
time_limit=${BOCHS_TIME_LIMIT:-780} # seconds; a guest that hangs would spin for ever

# Linux doesn't boot with the features that Bochs announces but emulates only in part.
kernel_arguments="console=ttyS0 quiet panic=-1 reboot=triple mitigations=off nokaslr cryptomgr.notests no5lvl nopku"
kernel_arguments+=" clearcpuid=amx_tile,fsrm,xsavec,xsaves,pku"

make_initramfs() {
    local root=$work/root
    mkdir -p "$root"/{bin,dev,proc,sys,tmp,out}
    cp "$(find "$deps/guest" -type f -path '*bin/busybox')" "$root/bin/"
    # The BIOS reads the disc at emulated speed, so every megabyte counts.
    strip --strip-debug -o "$root/bin/kbench" "$kbench"
    ldd "$kbench" | grep -o '/[^ ]*' | xargs cp --parents --dereference -t "$root"
    cat >"$root/job"
    cp "$(dirname "$0")/guest-init.sh" "$root/init"
    (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/disc/initrd"
}

make_disc() {
    mkdir -p "$work/disc"
    make_initramfs
    cp "$deps"/guest/boot/vmlinuz-* "$work/disc/vmlinuz"
    cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/disc/"
    echo "default vmlinuz initrd=initrd $kernel_arguments" >"$work/disc/isolinux.cfg"
    genisoimage -quiet -o "$work/disc.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table \
        "$work/disc"
}

write_settings() {
    cat <<SETTINGS
cpu: model=$model, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file="$bochs/usr/share/bochs/BIOS-bochs-latest", options=fastboot
vgaromimage: file="$bochs/usr/share/bochs/VGABIOS-lgpl-latest"
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
display_library: term
com1: enabled=1, mode=file, dev=../console.log
com2: enabled=1, mode=file, dev=files.base64
clock: sync=none
sound: driver=dummy
speaker: enabled=0
log: ../bochs.log
panic: action=fatal
SETTINGS
}

# Bochs comes from a later Debian release, so it starts through that release's loader and C library. It wants a
# terminal, which `script` gives it, and it exits 1 even after a clean power-off.
run_bochs() {
    local command
    command=$(printf '%q ' timeout --foreground -s KILL "$time_limit" \
        "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \
        "$bochs/usr/bin/bochs-bin" -q -f bochsrc)
    BXSHARE=$bochs/usr/share/bochs LTDL_LIBRARY_PATH=$libraries/bochs/plugins TERM=vt100 SHELL=/bin/bash \
        script -qc "exec $command" ../screen.log </dev/null >/dev/null || true
}

rm -rf "$work"
make_disc
cd "$work"
write_settings >bochsrc
run_bochs
if ! grep -qs '^guest finished' ../console.log || ! base64 -d -i files.base64 | tar -xzm -C "$folder"; then
    echo "Bochs ($model) stopped early, or passed its $time_limit s; see console.log and bochs.log in $folder"
    exit 1
fi
rm -rf "$work"
