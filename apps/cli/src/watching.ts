import { setTimeout as sleep } from 'node:timers/promises';
import type { AccountChange, Cluster, ClusterChange, GatewayClient, NodeClaim } from '@ebbtide/sdk';
import { codeOf } from './failure';
import { isData, printData, progress, Table, type Columns, type OutputOptions } from './output';

export interface WatchOptions extends OutputOptions {
  watch?: boolean;
}

const RETRY_MS = 2_000;
/** Columns that change with time alone, and so don't count as a change. */
const TIMES = ['AGE', 'EXPIRES'];

/** Prints the changed items of each batch. A stream that breaks after its first response is reopened. */
export async function printChanges<T extends Cluster | NodeClaim>(
  open: () => AsyncIterable<T[]>,
  options: OutputOptions,
  columns: Columns<T>,
  whenEmpty?: string,
): Promise<void> {
  process.stdout.once('error', () => process.exit());
  const table = new Table(columns, options);
  const shown = new Map<string, string>();
  const hasChanged = (item: T): boolean => {
    const rendered = JSON.stringify(isData(options) ? item : table.cells(item, TIMES));
    return shown.get(item.metadata.uid) !== rendered && Boolean(shown.set(item.metadata.uid, rendered));
  };
  for (let state: 'new' | 'open' | 'lost' = 'new'; ; await sleep(RETRY_MS)) {
    try {
      for await (const batch of open()) {
        if (state === 'lost') progress('Connected again.');
        if (state === 'new' && batch.length === 0 && whenEmpty) progress(whenEmpty);
        state = 'open';
        const changed = batch.filter(hasChanged);
        if (!isData(options) && changed.length > 0) table.add(changed);
        for (const item of isData(options) ? changed : []) {
          if (options.output === 'yaml') process.stdout.write('---\n');
          printData(item, options);
        }
      }
      return;
    } catch (error) {
      if (state === 'new' || codeOf(error) !== 'unavailable') throw error;
      if (state === 'open') progress('The connection is lost. Trying again.');
      state = 'lost';
    }
  }
}

/** The account's own clusters, or those shared with it. */
export function listChanges(
  gateway: GatewayClient,
  shared: boolean,
  matches: (cluster: Cluster) => boolean = () => true,
): () => AsyncIterable<Cluster[]> {
  let names = new Map<string, string>();
  return async function* () {
    const { account } = await gateway.getAccount();
    let first: Cluster[] | undefined = [];
    const gone = (id: string): void => {
      if (names.has(id)) progress(`Cluster ${names.get(id) ?? id} is gone.`);
      names.delete(id);
    };
    for await (const change of gateway.watchAccount()) {
      if (change.type === 'gone') gone(change.id);
      if (change.type === 'synced' && first) {
        const present = new Map(first.map(({ spec, metadata }) => [spec.id, metadata.name]));
        for (const id of names.keys()) if (!present.has(id)) gone(id);
        names = present;
        yield first.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
        first = undefined;
      }
      if (change.type !== 'cluster' || (change.cluster.spec.account !== account) !== shared) continue;
      if (!matches(change.cluster)) continue;
      names.set(change.cluster.spec.id, change.cluster.metadata.name);
      if (first) first.push(change.cluster);
      else yield [change.cluster];
    }
  };
}

export async function* clusterChanges(gateway: GatewayClient, address: string): AsyncGenerator<Cluster[]> {
  for await (const change of changesOf(gateway, address))
    if (change.type === 'cluster') yield [change.cluster];
}

export async function* nodeClaimChanges(
  gateway: GatewayClient,
  address: string,
): AsyncGenerator<NodeClaim[]> {
  yield await gateway.listNodes(address);
  for await (const change of changesOf(gateway, address)) {
    if (change.type === 'claim') yield [change.claim];
    if (change.type === 'claims' || change.type === 'synced') yield await gateway.listNodes(address);
  }
}

/** Only a cluster's owner can watch it directly. For a shared cluster, this filters the account's stream. */
async function* changesOf(
  gateway: GatewayClient,
  address: string,
): AsyncGenerator<ClusterChange | AccountChange> {
  if (address.includes('@')) {
    const { id } = (await gateway.getCluster(address)).spec;
    for await (const change of gateway.watchAccount()) {
      const about = 'cluster' in change ? change.cluster.spec.id : 'id' in change ? change.id : id;
      if (about !== id) continue;
      if (change.type === 'gone') break;
      yield change;
    }
  } else yield* gateway.watchCluster(address);
  progress(`Cluster ${address} is gone.`);
}
