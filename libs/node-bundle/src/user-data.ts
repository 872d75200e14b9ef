import { COMMON_LABELS } from '@ebbtide/sdk';
import { dump } from 'js-yaml';
import type { BundleIndex } from './archive';
import { GUEST, type BootInfo } from './layout';
import { obtainBundleScript } from './obtain';
import { architectureScript, reportScript } from './reports';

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
export function renderUserData(boot: BootInfo, bundle: BundleIndex): string {
  const script = `${ONE_AGENT}
${reportScript(boot)}
${architectureScript(COMMON_LABELS['kubernetes.io/arch'])}
while :; do
${obtainBundleScript(boot, bundle, 'report_log')}
$bundle/bin/node $bundle/agent.mjs
$bundle/bin/node --version >/dev/null 2>&1 || report_log
wait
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
