import { COMMON_LABELS } from '@ebbtide/sdk';
import { dump } from 'js-yaml';
import { GUEST, type BootInfo } from './layout';
import { architectureScript, curlToGateway, reportScript } from './reports';

const SCRIPT = '/etc/ebbtide/boot.sh';
const UNIT = 'ebbtide-agent.service';
const LOG = GUEST.agentLog;

/** The agent's children must outlive it, and set their own limits. It starts after the provider's mounts. */
const UNIT_FILE = `[Unit]
Description=Ebbtide node agent
Wants=network-online.target
After=network-online.target cloud-config.target

[Service]
ExecStart=/bin/sh -c 'exec sh ${SCRIPT} >>${LOG} 2>&1'
Restart=always
RestartSec=3
KillMode=process
OOMPolicy=continue
Delegate=yes
TasksMax=infinity
LimitNOFILE=1048576

[Install]
WantedBy=multi-user.target
`;

/** cloud-init runs this only once, so its files are synced to disk in case of a power cut. */
const START = `if [ -d /run/systemd/system ]; then systemctl enable --now --no-block ${UNIT}; sync
else setsid sh ${SCRIPT} </dev/null >>${LOG} 2>&1 &
fi`;

/**
 * Ubuntu restarts services after an unattended upgrade. That ends only the script, so the next script waits here until
 * the agent, which inherits the lock, has ended too.
 */
const ONE_AGENT = `mkdir -p ${GUEST.fetchedBundles}; exec 9<${GUEST.fetchedBundles}; flock 9`;

/** The `#cloud-config` that makes a guest a node. It becomes a public record, so it holds no secret. */
export function renderUserData(boot: BootInfo, bundleSha256: string): string {
  const script = `${ONE_AGENT}
${reportScript(boot)}
${architectureScript(COMMON_LABELS['kubernetes.io/arch'])}
while :; do
${obtainBundleScript(boot, bundleSha256, 'report_log')}
$bundle/bin/node $bundle/agent.mjs
$bundle/bin/node --version >/dev/null 2>&1 || report_log
sleep 3
done
`;
  const config = {
    write_files: [
      { path: GUEST.boot, content: JSON.stringify(boot) },
      ...(boot.ca ? [{ path: GUEST.gatewayCa, content: boot.ca }] : []),
      { path: SCRIPT, content: script },
      { path: `/etc/systemd/system/${UNIT}`, content: UNIT_FILE },
    ],
    runcmd: [`mkdir -p ${GUEST.logs}`, START],
  };
  return `#cloud-config\n${dump(config, { lineWidth: -1 })}`;
}

/**
 * Sets `$bundle` to the unpacked bundle's folder. The provider is already root on the guest, so using its cache adds no
 * trust.
 *
 * An archive is unpacked only if its hash is right. A power cut can still lose unpacked files, so the folder is used
 * only while it matches a stored checksum. MD5 is enough against accidents, and the fastest hash that every guest has.
 */
export function obtainBundleScript(
  boot: Pick<BootInfo, 'gateway' | 'ca'>,
  sha256: string,
  afterFailure = ':',
): string {
  return `hash=${sha256}
seal() { tar -cf - -C $bundle . | md5sum; }
intact() { [ -d $bundle ] && [ -s $bundle.seal ] && [ "$(seal)" = "$(cat $bundle.seal)" ]; }
fetch() {
  [ ! -d $bundle ] || echo "The node bundle is damaged, and is fetched again."
  rm -rf $bundle.seal $bundle $bundle.part && mkdir -p $bundle.part &&
    ${curlToGateway(boot, `bundles/${sha256}`)} --speed-time 30 -o $bundle.tgz &&
    echo "$hash  $bundle.tgz" | sha256sum -c - &&
    tar -xzf $bundle.tgz -C $bundle.part &&
    rm $bundle.tgz && mv $bundle.part $bundle && seal >$bundle.seal
}
bundle=${GUEST.providerCache}/sha256/$hash
if [ ! -d $bundle ]; then
  bundle=${GUEST.fetchedBundles}/$hash
  until intact || fetch; do ${afterFailure}; sleep 3; done
fi`;
}
