import type { ReactNode } from 'react';
import { isAsleep, isInService, type Cluster } from '@ebbtide/sdk/browser';
import { live } from '../live';
import { Card } from '../parts/layout';
import { Loaded } from '../parts/notice';
import { useQuery } from '../query';
import { useStore } from '../store';
import { Addresses } from './addresses';
import { Cost } from './cost';
import { FirstCommands } from './first-commands';
import { NodeClaims } from './node-claims';
import { Nodes } from './nodes';
import { useRefreshes } from '../refreshes';
import { TideChart } from './tide-chart';
import { Waiting } from './waiting';
import { Workloads } from './workloads';
import './overview.css';

/** Not every change shows in the Cluster, for example a new Event, a cordon, or a domain's DNS record. */
const REFRESH_MS = { awake: 4_000, stopped: 30_000 };

export function Overview({ cluster, address }: { cluster: Cluster; address: string }): ReactNode {
  const { status } = cluster;
  const hint = useStore(live, (now) => now.hints[cluster.spec.id]);
  const refreshes = useRefreshes(status.instance ? REFRESH_MS.awake : REFRESH_MS.stopped);
  const version = `${cluster.metadata.resourceVersion} ${hint ?? 0} ${refreshes}`;
  const isPlanned = isInService(cluster) && (status.phase === 'Ready' || isAsleep(cluster));
  const tide = useQuery(
    async (client) => {
      const read = await client.getTide(address);
      return { ...read, skewMs: Date.parse(read.now) - Date.now() };
    },
    version,
    ({ nodes }) => nodes !== undefined,
  );
  const urls = useQuery((client) => client.listUrls(address), version);
  const nodeClaims = useQuery((client) => client.listNodes(address), hint);
  const explained = useQuery(async (client) => (isPlanned ? client.explain(address) : null), version);
  const explanation = (isPlanned && explained.value) || undefined;
  return (
    <>
      <Loaded query={tide}>
        {(value) => {
          const current = status.instance && !tide.error ? value.workloads : undefined;
          const workloads = current ?? status.workloads;
          const isEmpty = workloads?.items.length === 0 && !urls.value?.length;
          // Only the owner addresses a cluster without `@OWNER`.
          const showsCommands = isEmpty && isInService(cluster) && address === cluster.metadata.name;
          return (
            <>
              {showsCommands ? (
                <FirstCommands name={address} />
              ) : (
                <>
                  <Addresses cluster={cluster} urls={urls} />
                  <Workloads cluster={cluster} list={workloads} isCurrent={current !== undefined} />
                </>
              )}
              <Cost tide={value} />
              <Waiting
                explanation={explanation}
                error={isPlanned && (status.load?.pods ?? 0) > 0 ? explained.error : undefined}
              />
              <TideChart tide={value} />
              <Nodes tide={value} nodeClaims={nodeClaims.value ?? []} explanation={explanation} />
            </>
          );
        }}
      </Loaded>
      <Card title="NodeClaims">
        <Loaded query={nodeClaims}>{(value) => <NodeClaims nodeClaims={value} />}</Loaded>
      </Card>
    </>
  );
}
