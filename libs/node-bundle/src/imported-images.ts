const IMAGES = 'ctr --namespace k8s.io images';

/**
 * Imports the archives in the folders and pins their images. No registry has these images, and no pod starts without
 * the pause image. The kubelet collects every unused image once the disk is 85% full, except those that are pinned.
 *
 * Without `--local`, the `ctr` of containerd 2 prints a progress display in place of the images' names.
 */
export function importScript(folders: string[]): string {
  return `for archive in ${folders.map((folder) => `${folder}/*.tar`).join(' ')}; do
  [ -f "$archive" ] || continue
  said=$(${IMAGES} import --local "$archive") || exit 1
  for name in $(echo "$said" | busybox awk '$1 == "unpacking" { print $2 }'); do
    ${IMAGES} label "$name" io.cri-containerd.pinned=pinned >/dev/null || exit 1
  done
done`;
}
