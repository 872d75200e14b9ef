import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { shellQuote } from '@ebbtide/processes';
import { ensureStackPrograms, isRoot, SYSTEM_FOLDERS } from '@ebbtide/toolchain';
import { withCompanion } from './companion';
import { delay } from './guest-path';

// These repeat the volume server's image.ts and nbd-session.ts, and the agent's nbd-client.ts and file-system.ts.
const FEATURES =
  'none,has_journal,ext_attr,resize_inode,dir_index,filetype,extent,64bit,flex_bg,sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum';
const MKFS = `-q -F -t ext4 -b 4096 -I 256 -i 16384 -m 0 -O ${FEATURES} -E lazy_itable_init=1,lazy_journal_init=1,root_owner=0:0`;
const QEMU_NBD = '--format=raw --cache=writethrough --discard=unmap';
const NBD_CLIENT = `driver=nbd,node-name=volume,discard=unmap,reconnect-delay=${2 ** 32 - 1},open-timeout=60`;
const NBD_EXPORT = 'type=nbd,id=volume,node-name=volume,name=,writable=on';
const NBDFUSE = '--connections=16';
const MOUNT_OPTIONS = 'loop,barrier=0,discard,noinit_itable,errors=remount-ro';
const READ_AHEAD = 8_192;

const [HOST, PORT] = ['127.0.0.1', 10_809];

/**
 * A volume's own chain of programs, joined by TCP with no agent, TLS, gateway or volume server between. It has
 * namespaces of its own, so the kernel takes all of it back when it ends. The work is given its mounted folder.
 */
export async function withDirectPair<T>(
  bytes: number,
  roundTripMs: number,
  work: (folder: string) => Promise<T>,
): Promise<T> {
  const { busybox } = await ensureStackPrograms();
  const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-nbd-'));
  // Made here, so that this user can remove it.
  fs.mkdirSync(join(folder, 'mounted'));
  const launch = `PATH=${SYSTEM_FOLDERS.join(':')}; cd ${shellQuote(folder)}
exec unshare --mount --net --pid --fork --kill-child --mount-proc sh -ec ${shellQuote(script(shellQuote(busybox), bytes, roundTripMs))} sh $$`;
  const command = [...(isRoot() ? [] : ['sudo', '--']), '/bin/sh', '-ec', launch];
  try {
    return await withCompanion('direct NBD pair', command, (pid) =>
      work(`/proc/${pid}/root${fs.realpathSync(folder)}/mounted`),
    );
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * It prints its argument, which is the pid of a process in its mount namespace. nbdfuse has another, without the
 * volume: as the last process of one that had the volume, it would wait for itself for ever.
 */
function script(busybox: string, bytes: number, roundTripMs: number): string {
  const relay = delay('relay', HOST, PORT, roundTripMs).map(shellQuote).join(' ');
  return `started() { until [ -s $1 ]; do kill -0 $!; sleep 0.02; done; }
ip link set lo up
truncate -s ${bytes} image
mke2fs ${MKFS} image >&2
qemu-nbd ${QEMU_NBD} --bind=${HOST} --port=${PORT} --pid-file=$PWD/server.up image >&2 &
started server.up
port=${PORT}
if [ ${roundTripMs} -gt 0 ]; then
  sleep infinity | ${relay} >ports &
  started ports
  read -r port _ <ports
fi
qemu-storage-daemon --blockdev ${NBD_CLIENT},server.type=inet,server.host=${HOST},server.port=$port \\
  --nbd-server addr.type=unix,addr.path=nbd --export ${NBD_EXPORT} --pidfile client.up >&2 &
started client.up
touch disk
unshare --mount --propagation private nbdfuse ${NBDFUSE} --pidfile=fuse.up $PWD/disk --unix nbd >&2 &
started fuse.up
# Finding a free device makes one if there is none.
losetup --find >/dev/null
${busybox} mount -t ext4 -o ${MOUNT_OPTIONS} /proc/$!/root$PWD/disk mounted
device=$(findmnt --noheadings --output SOURCE mounted)
losetup --direct-io=on $device
${busybox} blockdev --setra ${READ_AHEAD} $device
echo $1
read -r _ || true
umount mounted`;
}
