import { checkManagedFields, readClusterManifests, readSources } from '@ebbtide/manifests';
import { isAsleep, versionOf, type ApplyResult, type Cluster, type FieldValue } from '@ebbtide/sdk';
import { connect } from './gateway';
import type { GoalName } from './goals';
import { isData, printData, progress, type OutputOptions } from './output';
import { plainLines } from './text';
import { warnOfScratchVolumes } from './volumes';
import { waitForGoal, type WaitOptions } from './waiting';

export interface ApplyOptions extends OutputOptions, WaitOptions {
  filename: string[];
  dryRun?: boolean;
}

export async function apply(options: ApplyOptions): Promise<void> {
  const { dryRun } = options;
  const manifests = readClusterManifests(await readSources(options.filename, () => process.stdin));
  if (manifests.length === 0) throw new Error('The input has no Cluster manifest.');
  const gateway = await connect();
  const existing = new Map((await gateway.listClusters()).map((each) => [each.metadata.name, each]));
  const warnings = manifests.flatMap((each) => checkManagedFields(each, existing.get(each.declaration.name)));
  for (const warning of warnings) progress(`Warning: ${warning}`);
  const clusters = manifests.map(({ declaration }) => declaration);
  for (const { name, running } of dryRun ? [] : clusters)
    if (running === false && existing.get(name)?.spec.running) await warnOfScratchVolumes(gateway, name);

  const results = await gateway.applyClusters({ clusters, dryRun });
  if (!isData(options))
    process.stdout.write(plainLines(results.map((result) => describe(result, dryRun)).join('')));
  for (const result of results) {
    const goal = result.cluster && goalOf(result.cluster);
    if (result.cluster && goal) result.cluster = await waitForGoal(gateway, result.cluster, goal, options);
  }
  printData(results, options);
}

export function describe({ name, action, changes }: ApplyResult, dryRun = false): string {
  const line = (sign: string, field: string, value: FieldValue | undefined): string =>
    value === undefined
      ? ''
      : `  ${sign} ${field}: ${Array.isArray(value) ? `[${value.join(', ')}]` : value}\n`;
  const difference = changes.map(({ field, from, to }) => line('-', field, from) + line('+', field, to));
  return `cluster/${name} ${action}${dryRun ? ' (dry run)' : ''}\n${difference.join('')}`;
}

/** What `--wait` waits for. A cluster that sleeps already is as declared, and is not woken. */
export function goalOf(cluster: Cluster): GoalName | undefined {
  const { running, version } = cluster.spec;
  if (!running) return 'off';
  if (version && version !== versionOf(cluster)) return 'upgraded';
  return isAsleep(cluster) ? undefined : 'Ready';
}
