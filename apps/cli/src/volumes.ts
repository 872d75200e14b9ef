import {
  formatBytes,
  isLive,
  MAX_LISTED_CLAIMS,
  messageOf,
  NAME_PATTERN,
  SCRATCH,
  type GatewayClient,
  type VolumeReport,
} from '@ebbtide/sdk';
import type { EbbCommand } from './ebb-command';
import { codeOf } from './failure';
import { isData, print, progress, type Columns, type OutputOptions } from './output';

const HOW_TO_MOVE = "Ebbtide's CHANGELOG.md has the steps to move such data to a durable volume.";

const COLUMNS: Columns<VolumeReport> = {
  NAMESPACE: ({ namespace }) => namespace,
  CLAIM: ({ claim }) => claim,
  CLASS: ({ storageClass }) => storageClass,
  SIZE: sizeOf,
  USED: ({ usedBytes }) => formatBytes(usedBytes),
  STATE: ({ state }) => state,
  NODE: ({ node }) => node,
  '+HANDLE': ({ handle }) => handle,
  NOTE: ({ dataEndsWithNode, state, refusal, problem }) =>
    [
      dataEndsWithNode && 'NOT DURABLE: its data ends with its node.',
      state === 'Retained' && 'Its PersistentVolumeClaim was deleted.',
      problem,
      refusal,
    ]
      .filter(Boolean)
      .join(' '),
};

export function addVolumesCommand(program: EbbCommand): void {
  program
    .command('volumes <name>')
    .description("list a cluster's PersistentVolumeClaims and retained volumes, without waking it")
    .gatewayAction(async (gateway, name: string, options: OutputOptions) => {
      const volumes = await gateway.listVolumes(name);
      print(volumes, options, COLUMNS, `Cluster ${name} has no PersistentVolumeClaim and no volume.`);
      if (!isData(options) && volumes.some(({ dataEndsWithNode }) => dataEndsWithNode))
        progress(`Data that is not durable is lost when its node is released or replaced. ${HOW_TO_MOVE}`);
      if (volumes.filter(({ state }) => state !== 'Retained').length >= MAX_LISTED_CLAIMS)
        progress(`At most ${MAX_LISTED_CLAIMS} PersistentVolumeClaims are listed. kubectl lists them all.`);
    });
}

/** Lists the durable volumes that are deleted with the cluster, and returns how many there are. */
export async function warnOfErasedVolumes(gateway: GatewayClient, name: string): Promise<number> {
  const erased = (await listForWarning(gateway, name)).filter(({ handle, bytes }) => handle && bytes);
  warn(`Deleting cluster ${name} erases these durable volumes:`, erased);
  return erased.length;
}

/** Lists the PersistentVolumeClaims whose data is lost when the cluster's nodes are released. */
export async function warnOfScratchVolumes(gateway: GatewayClient, name: string): Promise<void> {
  const lost = (await listForWarning(gateway, name)).filter(
    ({ dataEndsWithNode, state }) => dataEndsWithNode && state !== 'Pending',
  );
  if (lost.length === 0) return;
  const hasNodes = await gateway.listNodes(name).then(
    (nodes) => nodes.some(isLive),
    () => true,
  );
  if (!hasNodes) return;
  warn(
    `Warning: these PersistentVolumeClaims are not durable (${SCRATCH.storageClass}), and lose their data now:`,
    lost,
  );
  progress(HOW_TO_MOVE);
}

/** A failure to list is only a warning, and is not printed if the command itself is about to report the same error. */
async function listForWarning(gateway: GatewayClient, name: string): Promise<VolumeReport[]> {
  if (!NAME_PATTERN.test(name)) return [];
  return gateway.listVolumes(name).catch((error: unknown) => {
    const message = messageOf(error);
    if (codeOf(error) !== 'unauthorized' && !message.includes(`no cluster ${name}`))
      progress(`The volumes of cluster ${name} can't be listed. ${message}`);
    return [];
  });
}

function warn(heading: string, volumes: VolumeReport[]): void {
  if (volumes.length > 0) progress(heading);
  for (const volume of volumes) {
    const { namespace, claim, handle, state } = volume;
    const details = [sizeOf(volume), state === 'Retained' && 'retained'].filter(Boolean).join(', ');
    progress(
      `  ${claim ? `${namespace ?? 'default'}/${claim}` : (handle ?? '')}${details && ` (${details})`}`,
    );
  }
}

function sizeOf({ requestedBytes, bytes = requestedBytes }: VolumeReport): string | undefined {
  return formatBytes(bytes);
}
