import {
  isProtected,
  matchesSelector,
  messageOf,
  protectionError,
  type Cluster,
  type GatewayClient,
  type LabelRequirement,
} from '@ebbtide/sdk';
import type { EbbCommand } from './ebb-command';
import { codeOf } from './failure';
import { NO_MATCH, selectorOption, type SelectorOptions } from './labels';
import { printData, progress, type OutputOptions } from './output';
import { confirm, type YesOptions } from './prompts';
import { warnOfErasedVolumes } from './volumes';
import { untilDeleted, waitIfAsked, type WaitOptions } from './waiting';

type DeleteOptions = WaitOptions & OutputOptions & YesOptions & SelectorOptions;

export function addDeleteCommand(cluster: EbbCommand): void {
  cluster
    .subcommand('delete [name]', "release a cluster's nodes, and erase its data, volumes, secrets and keys")
    .addOption(selectorOption('delete all your clusters whose labels match'))
    .waitOptions('it is gone')
    .yesOption()
    .gatewayAction((gateway, name: string | undefined, options: DeleteOptions) => {
      if (name !== undefined && !options.selector) return deleteNamed(gateway, name, options);
      if (name === undefined && options.selector) return deleteMatching(gateway, options.selector, options);
      throw new Error("Give either a cluster's name or a selector with -l.");
    });
}

async function deleteNamed(gateway: GatewayClient, name: string, options: DeleteOptions): Promise<void> {
  // Fail before the warning and the prompt if the cluster does not exist or is protected.
  const found = name.includes('@') ? undefined : await gateway.getCluster(name);
  if (found && isProtected(found)) throw protectionError(found);
  const count = await warnOfErasedVolumes(gateway, name);
  const volumes = count === 1 ? 'that volume' : `those ${count} volumes`;
  const contents = count === 0 ? 'its data and secrets' : `its data, its secrets and ${volumes}`;
  await confirm(`Delete cluster ${name}, with ${contents}, for good?`, options);
  const deleted = await gateway.deleteCluster(name, { id: found?.spec.id });
  await waitIfAsked(options, `cluster ${name} to be deleted`, (signal) =>
    untilDeleted(gateway, deleted, signal),
  );
  if (!printData(deleted, options)) report(deleted, options);
}

/** Deletes exactly the clusters that it has named. One that can't be deleted does not hold back the others. */
export async function deleteMatching(
  gateway: GatewayClient,
  selector: LabelRequirement[],
  options: DeleteOptions,
): Promise<void> {
  if (selector.every(({ negated }) => negated))
    throw new Error(
      'This selector also matches every cluster that has no labels. Add a term that a cluster must have, such as env=ci.',
    );
  const matching = (await gateway.listClusters()).filter((each) => matchesSelector(each, selector));
  const failures = matching.filter(isProtected).map((each) => protectionError(each).message);
  const doomed = matching.filter((each) => !isProtected(each));
  if (matching.length === 0) progress(NO_MATCH);
  if (doomed.length > 0) {
    progress(`These clusters will be deleted: ${doomed.map(({ metadata }) => metadata.name).join(', ')}.`);
    for (const { metadata } of doomed) await warnOfErasedVolumes(gateway, metadata.name);
    await confirm('Delete them, with their data, secrets and volumes, for good?', options);
  }

  const deleted: Cluster[] = [];
  for (const { metadata, spec } of doomed) {
    try {
      deleted.push(await gateway.deleteCluster(metadata.name, { id: spec.id }));
    } catch (error) {
      if (codeOf(error) === 'not-found') progress(`Cluster ${metadata.name} is already gone.`);
      else failures.push(`Cluster ${metadata.name} was not deleted. ${messageOf(error)}`);
    }
  }
  if (deleted.length > 0)
    await waitIfAsked(options, 'the clusters to be deleted', async (signal) => {
      for (const each of deleted) await untilDeleted(gateway, each, signal);
    });
  if (!printData(deleted, options)) for (const each of deleted) report(each, options);
  if (failures.length > 0) throw new Error(failures.join('\n'));
}

function report({ metadata }: Cluster, { wait }: WaitOptions): void {
  progress(`Cluster ${metadata.name} is ${wait ? 'deleted' : 'being deleted'}.`);
}
