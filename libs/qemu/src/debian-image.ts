import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { cacheDir, ensureImageTools, runVisibly, say, withLock } from '@ebbtide/toolchain';

const SUITE = 'trixie';
const PACKAGES = [
  ...['linux-image-cloud-amd64', 'grub-pc-bin', 'systemd-sysv', 'systemd-resolved', 'udev', 'dbus'],
  ...['cloud-init', 'cloud-guest-utils', 'e2fsprogs', 'fdisk', 'iproute2', 'curl', 'ca-certificates'],
  // Without its parser, containerd runs every container unconfined.
  'apparmor',
];

const GRUB_CONFIG = `linux /vmlinuz root=LABEL=root rw console=ttyS0 panic=10
initrd /initrd.img
boot`;

/**
 * A disk that a BIOS boots, like a vendor's cloud image, made in the current folder with no loop device.
 * GRUB's first stage looks for the second in the next sector, unless it is told otherwise.
 */
const RECIPE = `set -eu
umask 022
mmdebstrap --quiet --mode=root --variant=apt --architectures=amd64 --include=${PACKAGES.join(',')} \\
  --customize-hook='chroot "$1" systemctl --quiet enable systemd-networkd' \\
  --customize-hook='chroot "$1" grub-mkimage -O i386-pc -p "(hd0,msdos1)/boot/grub" -o /core.img biosdisk part_msdos ext2 normal linux' \\
  ${SUITE} root
mv root/core.img .
mkdir -p root/boot/grub
echo '${GRUB_CONFIG}' > root/boot/grub/grub.cfg
echo 'LABEL=root / ext4 defaults,discard 0 1' > root/etc/fstab
# mmdebstrap copies these from the host.
echo localhost > root/etc/hostname
ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
echo '127.0.0.1 localhost' > root/etc/hosts

truncate -s 1G disk
echo 'start=2048, type=83, bootable' | sfdisk --quiet disk
dd if=root/usr/lib/grub/i386-pc/boot.img of=disk bs=440 count=1 conv=notrunc status=none
dd if=core.img of=disk bs=512 seek=1 conv=notrunc status=none
mkfs.ext4 -q -L root -d root -E offset=1048576,nodiscard disk 1023M
qemu-img convert -f raw -O qcow2 disk image
sync image
`;

/** The path of the default image. Its name includes the recipe's hash, so a changed recipe builds a new image. */
export function debianImagePath(): string {
  const recipe = createHash('sha256').update(RECIPE).digest('hex').slice(0, 12);
  return join(cacheDir(), 'vm-images', `debian-${SUITE}-${recipe}.qcow2`);
}

/** Makes the default image, unless it is there: Debian's own packages, with nothing of ours. Needs root. */
export function ensureDebianImage(path = debianImagePath()): Promise<string> {
  return withLock(`image ${path}`, async () => {
    if (fs.existsSync(path)) return path;
    await ensureImageTools();
    say(`Making a Debian ${SUITE} image in ${dirname(path)}. This takes a few minutes, once`);
    const work = `${path}.draft`;
    fs.rmSync(work, { recursive: true, force: true });
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.mkdirSync(work, { mode: 0o700 });
    try {
      // In namespaces of its own, so that no mount or process of the installation outlasts it, or this process.
      const unshare = ['unshare', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
      fs.writeFileSync(join(work, 'recipe.sh'), RECIPE);
      await runVisibly('setpriv', ['--pdeathsig=KILL', ...unshare, 'sh', 'recipe.sh'], { cwd: work });
      fs.renameSync(join(work, 'image'), path);
      return path;
    } catch (cause) {
      throw new Error(
        `The Debian image could not be made, for the reason above. Fix that, or give a cloud image with --image.`,
        { cause },
      );
    } finally {
      fs.rmSync(work, { recursive: true, force: true });
    }
  });
}
