// No registry has the images that a guest imports from files, and no pod starts without the pause image. The kubelet
// collects every unused image once the disk is 85% full, except those that the runtime reports as pinned.

const CTR = 'ctr --namespace k8s.io';
/**
 * Sets `$import_flag`. From containerd 2.0 on, `ctr` prints a progress display in place of the images' names unless it
 * gets this flag, which 1.6 does not have.
 */
const CHOOSE_FLAG = `case $(ctr images import --help) in *--local*) import_flag=--local ;; *) import_flag= ;; esac`;
const IMPORT = `${CTR} images import $import_flag "$archive"`;
/** An import that failed, as on a full disk, is tried again this often. */
const RECHECK_SECONDS = 30;

/** Imports the archives in the folders and pins their images. `list` gets a line for each: its name, and its archive. */
export function importScript(folders: string[], list: string): string {
  return `mkdir -p "$(dirname ${list})" && : >${list} || exit 1
${CHOOSE_FLAG}
for archive in ${folders.map((folder) => `${folder}/*.tar`).join(' ')}; do
  [ -f "$archive" ] || continue
  said=$(${IMPORT}) || exit 1
  for name in $(echo "$said" | busybox awk '$1 == "unpacking" { print $2 }'); do
    ${pin('"$name"')} || exit 1
    echo "$name $archive" >>${list}
  done
done`;
}

/**
 * Runs forever, and imports each listed image again as soon as it is deleted. This is for early releases of containerd
 * 1.6 and 1.7, such as Debian 12's, which ignore the pin.
 */
export function restoreScript(list: string): string {
  return `${CHOOSE_FLAG}
while :; do
  # This covers what was deleted before the subscription began.
  (sleep 1; echo) &
  timeout ${RECHECK_SECONDS} ${CTR} events 'topic=="/images/delete"' 2>/dev/null
  wait
done 2>/dev/null | while read -r _; do
  [ -f ${list} ] && present=$(${CTR} images list --quiet) || continue
  while read -r name archive; do
    echo "$present" | grep -qxF "$name" || { ${IMPORT} && ${pin('"$name"')}; }
  done <${list}
done`;
}

function pin(name: string): string {
  return `${CTR} images label ${name} io.cri-containerd.pinned=pinned >/dev/null`;
}
