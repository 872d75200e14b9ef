/**
 * The arguments of `sh` that mount an image. `mount -o loop` would ask every loop device of the host for its file, and
 * wait for that of a volume whose server is down.
 */
export function loopMount(image: string, path: string, options = 'defaults') {
  // Detaching a device that is mounted makes the kernel free it with the mount.
  const script = `device=$(/sbin/losetup --find --show "$1")
trap '/sbin/losetup --detach $device' EXIT
mount -o "$3" $device "$2"`;
  return ['-ec', script, 'sh', image, path, options];
}
