import type { BundleIndex, BundlePart } from './archive';
import { GUEST, incomingFolderOf, PACKED, type BootInfo } from './layout';
import { curlToGateway } from './reports';

/**
 * A Node that has registered has only a minute to become Ready. So if the early parts took longer than this, the link is
 * slow, and nothing starts until the late parts have come too.
 */
const EARLY_START_SECONDS = 15;
/** A download that gets nothing for this long is repeated. For a late part, that must fit into the same minute. */
const STALL_SECONDS = { early: 30, late: 10 };

/**
 * Sets `$bundle` to the unpacked bundle's folder. The script may end while a background job still fetches the late
 * parts, which `wait` waits for. A guest that repairs its bundle may have pods and volumes, so it waits for every part.
 * The provider is already root on the guest, so using its cache adds no trust.
 *
 * A part is unpacked only if its hash is right, while the next one downloads. Work on the late parts yields the CPU
 * to the starting kubelet. A power cut can still lose unpacked files, so the folder is used again only while it matches
 * a stored checksum. MD5 is enough against accidents, and the fastest hash that every guest has.
 *
 * The trial bidder's guests have Debian's busybox in place of coreutils. It has `renice`, and no `nice`.
 */
export function obtainBundleScript(
  boot: Pick<BootInfo, 'gateway' | 'ca'>,
  { sha256, parts }: BundleIndex,
  afterFailure = ':',
): string {
  const hashes = (some: BundlePart[]): string => some.map((part) => part.sha256).join(' ');
  const [first, others] = [parts.slice(0, 1), parts.slice(1)];
  return String.raw`cached=${GUEST.providerCache}/sha256/${sha256}
bundle=${GUEST.fetchedBundles}/${sha256}
incoming=${incomingFolderOf('$bundle')}
nice=
stall=${STALL_SECONDS.early}
pause() { ${afterFailure}; sleep 3; }
gently() { sh -c 'renice -n 10 $$ >/dev/null; exec "$@"' sh "$@"; }
seal() { gently tar -cf - -C $bundle . | gently md5sum; }
intact() { [ -d $bundle ] && [ -s $bundle.seal ] && [ "$(seal)" = "$(cat $bundle.seal)" ]; }
finish() { rm -rf $bundle/${PACKED} && seal >$bundle.seal; }
erase() { rm -rf $bundle.seal $bundle $incoming && mkdir -p $bundle; }
download() {
  until ${curlToGateway(boot, 'bundles/')}$1 --speed-time $stall -o $incoming/$1; do pause; done
}
decompress() {
  for file; do
    { $nice $bundle/bin/xz -dc $file && rm $file; } | $nice tar -xf - -C $bundle && [ ! -e $file ] || return
  done
}
unpack() {
  echo "$1  $incoming/$1" | $nice sha256sum -c - && files=$($nice tar -xzvf $incoming/$1 -C $bundle) &&
    decompress $(echo "$files" | sed -n "s|^\./${PACKED}/.|$bundle/&|p") && rm $incoming/$1
}
fetch_parts() {
  for part; do
    download $part
    until unpack $part; do pause; download $part; done &
    unpacking="$unpacking $!"
  done
}
fetch() {
  began=$(date +%s)
  fetch_parts ${hashes(first)}; wait
  unpacking=
  fetch_parts ${hashes(others.filter(({ late }) => !late))}
  (nice=gently; stall=${STALL_SECONDS.late}; fetch_parts ${hashes(others.filter(({ late }) => late))}; wait) &
  wait $unpacking
  [ -n "$damaged" ] || [ $(($(date +%s) - began)) -gt ${EARLY_START_SECONDS} ] || touch $incoming/early
  wait
  rm -rf $incoming
  finish
}
copy() {
  [ -d $cached ] && erase && cp -a $cached/. $bundle && decompress $bundle/${PACKED}/* && finish
}
if [ -d $cached ] && [ ! -d $cached/${PACKED} ]; then
  bundle=$cached
elif ! intact; then
  damaged=
  [ ! -d $bundle ] && [ ! -e $bundle.seal ] || { damaged=1; echo "The node bundle is damaged, and is fetched again."; }
  if ! copy; then
    until erase && mkdir $incoming; do pause; done
    fetch &
    while [ -d $incoming ] && [ ! -e $incoming/early ]; do sleep 0.05; done
  fi
fi`;
}
