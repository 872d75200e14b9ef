const MKFS_OPTIONS =
  '-q -m 0 -O ^has_journal,^resize_inode,sparse_super2 -E lazy_itable_init=1,nodiscard,num_backup_sb=0';

/**
 * Formats the file `disk`, which is sparse unless it exists already, and mounts it at `root`.
 *
 * A loop device punches a hole into its file for each discard and for each range that it is told to zero, and a reserved
 * disk would lose those blocks. So it is mounted without `discard`, and its ext4 is told to split extents rather than
 * zero them.
 *
 * `mount` asks each loop device in /sys/block for its file, and would wait for another guest's stalled volume. So that
 * folder is covered meanwhile. `losetup` doesn't ask, but a kill just after it would leave the device attached.
 */
export function diskScript(diskMiB: number): string {
  return `discard=
[ -e disk ] || { truncate -s ${diskMiB}M disk; discard=,discard; }
mkfs.ext4 ${MKFS_OPTIONS} disk >&2
mkdir root
mount -t tmpfs tmpfs /sys/block
mount -o loop,noinit_itable,nobarrier$discard disk root
umount /sys/block
rm disk
while read -r source _; do device=$source; done < /proc/self/mounts
{ echo 0 > /sys/fs/ext4/loop\${device#/dev/loop}/extent_max_zeroout_kb; } 2>/dev/null || true`;
}
