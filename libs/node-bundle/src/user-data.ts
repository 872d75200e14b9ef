import { shellQuote } from '@ebbtide/host';
import { stringify } from 'yaml';
import { GUEST, type BootInfo } from './layout';

const RUN_AGENT = 'while :; do $bundle/bin/node $bundle/agent.mjs; sleep 3; done';
const SCRIPT = '/etc/ebbtide/boot.sh';

export function bundlePath(sha256: string): string {
  return `/v1/nodes/bundles/${sha256}`;
}

/** The `#cloud-config` that makes a guest a node. It becomes a public record, so it holds no secret. */
export function renderUserData(boot: BootInfo, bundleSha256: string): string {
  const config = {
    write_files: [
      { path: GUEST.boot, content: JSON.stringify(boot) },
      ...(boot.ca ? [{ path: GUEST.gatewayCa, content: boot.ca }] : []),
      { path: SCRIPT, content: `${obtainBundleScript(boot, bundleSha256)}\n${RUN_AGENT}\n` },
    ],
    runcmd: [`mkdir -p ${GUEST.logs}`, `setsid sh ${SCRIPT} </dev/null >>${GUEST.logs}/agent.log 2>&1 &`],
  };
  return `#cloud-config\n${stringify(config, { lineWidth: 0 })}`;
}

/**
 * Leaves the unpacked bundle's folder in `$bundle`. The provider is root on the guest, so using its cache
 * trusts it with nothing new.
 */
export function obtainBundleScript(
  { gateway, ca }: Pick<BootInfo, 'gateway' | 'ca'>,
  sha256: string,
): string {
  return `hash=${sha256}
bundle=${GUEST.providerCache}/sha256/$hash
[ -d $bundle ] || bundle=${GUEST.fetchedBundles}/$hash
fetch() {
  rm -rf $bundle.part && mkdir -p $bundle.part &&
    curl -fsS --connect-timeout 10 --speed-time 30 ${ca ? `--cacert ${GUEST.gatewayCa} ` : ''}-o $bundle.tgz ${shellQuote(gateway + bundlePath(sha256))} &&
    echo "$hash  $bundle.tgz" | sha256sum -c - &&
    tar -xzf $bundle.tgz -C $bundle.part &&
    rm $bundle.tgz && mv $bundle.part $bundle
}
until [ -d $bundle ] || fetch; do sleep 3; done`;
}
