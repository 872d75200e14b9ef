import { shellQuote } from '@ebbtide/processes';
import type { Cgroup } from './cgroups';
import { diskScript } from './disk-script';
import { CLOUD_INIT, HARDWARE } from './seed';
import type { GuestSpec } from './spec';

/** Settings of the whole kernel that a kubelet writes. The guest gets a plain file in place of each. */
const PRIVATE_SYSCTLS = [
  'vm/overcommit_memory',
  'vm/panic_on_oom',
  'kernel/panic',
  'kernel/panic_on_oops',
  'kernel/keys/root_maxkeys',
  'kernel/keys/root_maxbytes',
];

/**
 * These act only on the whole machine: its modules, kexec, clock, hardware, kernel log, AppArmor profiles and wake-ups.
 * No process of a guest can gain them, not even in a privileged pod.
 */
const WITHHELD = ['sys_module', 'sys_boot', 'sys_time', 'sys_rawio', 'syslog', 'mac_admin', 'wake_alarm'];

/** Runs `enterScript`, and with it `bootScript`, as the first process of new namespaces. */
export function launchScript(folder: string): string {
  return `cd ${shellQuote(folder)} && exec unshare --net --mount --uts --ipc --pid --fork --kill-child sh enter.sh\n`;
}

/**
 * The launcher stays outside the guest's cgroups. Under cgroup v2, a process in there that the guest can't see would
 * keep it from enabling controllers for child cgroups.
 */
export function enterScript(cgroups: Cgroup[]): string {
  const joins = cgroups.map(({ path }) => `echo $$ > ${shellQuote(`${path}/cgroup.procs`)}`);
  const without = WITHHELD.map((capability) => `-${capability}`).join();
  const boot = `exec setpriv --bounding-set=${without} --inh-caps=${without} unshare --cgroup sh boot.sh`;
  return ['set -eu', ...joins, boot, ''].join('\n');
}

/**
 * Builds the guest's root and becomes its init. Every mount is made in the guest's own namespace, and the
 * disk is an unlinked file, so the kernel frees all of it when the guest ends, however it ends.
 * It prints a line when its network namespace exists, and reads one when the host has plugged it in.
 */
export function bootScript(hostname: string, spec: GuestSpec, cgroups: Cgroup[], flushers?: Cgroup): string {
  return `set -eu
umask 022
echo started

${diskScript(spec.diskMiB)}
cp -r seed/. root
rm -r seed
cd root
mkdir -p dev opt proc root run sys tmp var/cache/provider var/lib var/log var/tmp etc/ssl/certs
chmod 1777 tmp var/tmp
ln -s /run var/run
ln -s /proc/self/mounts etc/mtab
cp -a /etc/alternatives etc/ 2>/dev/null || true
for file in ld.so.cache os-release protocols services ssl/certs/ca-certificates.crt; do
  [ ! -e /etc/$file ] || cp /etc/$file etc/$file
done

# The host's programs, with the guest's writes kept on the guest's disk.
for system in usr bin sbin lib lib64; do
  if [ -L /$system ]; then cp -P /$system .
  elif [ -d /$system ]; then
    mkdir -p $system .sandbox/$system/upper .sandbox/$system/work
    mount -t overlay -o lowerdir=/$system,upperdir=.sandbox/$system/upper,workdir=.sandbox/$system/work overlay $system
  fi
done
${spec.cacheDir ? `mount -o bind,ro ${shellQuote(spec.cacheDir)} var/cache/provider` : ''}

mount -t tmpfs -o mode=755 tmpfs run
${flushers ? offerFlusherCgroup(flushers) : ''}
mount -t tmpfs -o mode=755 tmpfs dev
mkdir dev/net dev/pts dev/shm
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev/
[ ! -e /dev/net/tun ] || cp -a /dev/net/tun dev/net/
ln -s null dev/kmsg
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin; ln -s fd/1 dev/stdout; ln -s fd/2 dev/stderr
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount -t tmpfs tmpfs dev/shm

mount -t proc proc proc
mount --bind proc/sys/net proc/sys/net
mount --rbind proc/sys proc/sys
mount -o remount,bind,ro proc/sys
[ ! -e proc/sysrq-trigger ] || mount -o bind,ro proc/sysrq-trigger proc/sysrq-trigger
for setting in ${PRIVATE_SYSCTLS.join(' ')}; do
  [ -e proc/sys/$setting ] || continue
  cat proc/sys/$setting > .sandbox/\${setting##*/}
  mount --bind .sandbox/\${setting##*/} proc/sys/$setting
done
mount --bind ${HARDWARE}/meminfo proc/meminfo
mount --bind ${HARDWARE}/cpuinfo proc/cpuinfo

mount -t sysfs -o ro sysfs sys
mount --bind ${HARDWARE}/cpu sys/devices/system/cpu
[ ! -d sys/devices/system/node ] || mount -t tmpfs -o ro tmpfs sys/devices/system/node
${mountCgroups(cgroups)}

read -r _
exec </dev/null >&2
printf '%s\\n' 'link set lo up' 'address add ${spec.network.address}/24 dev eth0' 'link set eth0 up' | ip -batch -
mkdir .sandbox/host
pivot_root . .sandbox/host
cd /
umount -l /.sandbox/host
mount --make-rshared /
hostname ${shellQuote(hostname)}
sh /${CLOUD_INIT} 9>&- &
# As process 1, waiting also reaps every orphan.
while :; do sleep 86400 & wait $! || true; done
`;
}

/**
 * A process in the guest joins the cgroup for FUSE and NBD daemons by writing its pid to this file, which process 1
 * holds open. It can't be a bind mount, because the kubelet would mistake that for a cgroup hierarchy.
 */
function offerFlusherCgroup({ path }: Cgroup): string {
  return `exec 9> ${shellQuote(`${path}/cgroup.procs`)}
mkdir run/provider
ln -s /proc/1/fd/9 run/provider/flushers`;
}

function mountCgroups(cgroups: Cgroup[]): string {
  if (cgroups[0]?.controllers.length === 0) {
    return `mount -t cgroup2 cgroup2 sys/fs/cgroup
mkdir sys/fs/cgroup/init
echo $$ > sys/fs/cgroup/init/cgroup.procs`;
  }
  const mounts = cgroups.flatMap(({ controllers, mount }) => [
    `mkdir sys/fs/cgroup/${mount}`,
    `mount -t cgroup -o ${controllers.join(',')} cgroup sys/fs/cgroup/${mount}`,
    ...controllers
      .filter((name) => name !== mount && !name.includes('='))
      .map((name) => `ln -s ${mount} sys/fs/cgroup/${name}`),
  ]);
  return ['mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup', ...mounts].join('\n');
}
