import { memo, useDeferredValue, useState, type CSSProperties, type ReactNode } from 'react';
import { troubleOf, versionOf, type AccountReport, type Cluster } from '@ebbtide/sdk/browser';
import { lifetimeText } from '../cluster/lifetime';
import { failuresOf } from '../cluster/run-state';
import { addressOf, State } from '../cluster/state';
import { counted, number } from '../format';
import { live } from '../live';
import { blame } from '../parts/faults';
import { Field, Form } from '../parts/form';
import { Card } from '../parts/layout';
import { Empty, Loading, Notice, Message } from '../parts/notice';
import { useQuery } from '../query';
import { useRefreshes } from '../refreshes';
import { Served, type OutlookQuery } from '../renting/renting';
import { linkTo, useTitle } from '../route';
import { call, refreshAccount } from '../session/session';
import { useStore } from '../store';
import { AccountFigures } from './account-figures';

const FILTER_FROM = 8;
const BLOCK_ROWS = 20;
/** The style sheet estimates a block's height from this. */
const BLOCKS = { '--block-rows': BLOCK_ROWS } as CSSProperties;

interface Props {
  me: AccountReport;
  outlook: OutlookQuery;
}

export function ClustersPage({ me, outlook }: Props): ReactNode {
  useTitle('Clusters');
  const clusters = useStore(live, (now) => now.clusters);
  const [filter, setFilter] = useState('');
  const wanted = useDeferredValue(filter.trim().toLowerCase());
  const shown = clusters?.filter(({ metadata }) => metadata.name.includes(wanted)) ?? [];

  async function create({ name = '' }: Record<string, string>): Promise<void> {
    await call((client) => client.createCluster({ name })).catch(blame('name'));
    location.hash = linkTo('clusters', name);
  }

  return (
    <>
      <div className="bar">
        <h1>Clusters</h1>
        <Form action="Create" onSubmit={create}>
          <Field name="name" label="New cluster" placeholder="its name" maxLength={63} required />
        </Form>
      </div>
      <AccountStatus
        me={me}
        outlook={outlook}
        clusters={clusters?.filter(({ spec }) => spec.account === me.account) ?? []}
      />
      {!clusters ? (
        <Loading />
      ) : clusters.length === 0 ? (
        <div className="card">
          <Empty>
            You have no cluster yet. A new one takes a few seconds, and costs nothing until a pod needs a
            node.
          </Empty>
        </div>
      ) : (
        <Card
          title={counted(clusters.length, 'cluster')}
          aside={
            (clusters.length >= FILTER_FROM || filter) && (
              <input
                type="search"
                aria-label="Filter by name"
                placeholder="Filter by name"
                onChange={({ target }) => setFilter(target.value)}
              />
            )
          }
        >
          {shown.length === 0 && <Empty>No cluster has that in its name.</Empty>}
          <div style={BLOCKS}>
            {Array.from({ length: Math.ceil(shown.length / BLOCK_ROWS) }, (_, block) => (
              <ul key={block} className="clusters">
                {shown.slice(block * BLOCK_ROWS, (block + 1) * BLOCK_ROWS).map((cluster) => (
                  <Row key={cluster.spec.id} cluster={cluster} me={me.account} />
                ))}
              </ul>
            ))}
          </div>
        </Card>
      )}
    </>
  );
}

const Row = memo(function Row({ cluster, me }: { cluster: Cluster; me: string }): ReactNode {
  const { metadata, spec, status } = cluster;
  const trouble = troubleOf(cluster) ?? failuresOf(cluster);
  const pods = status.instance ? (status.load?.pods ?? 0) : 0;
  const facts = [
    spec.account !== me && 'Shared with you',
    pods > 0 && counted(pods, 'pod'),
    `Kubernetes ${versionOf(cluster)}`,
  ];
  return (
    <li>
      <a href={linkTo('clusters', addressOf(cluster, me))}>
        <strong>{metadata.name}</strong>
        <State of={cluster} />
        <span className={trouble ? 'about trouble' : 'about'}>
          <Message>
            {[lifetimeText(cluster), ...(trouble ? [trouble] : facts)].filter(Boolean).join(' · ')}
          </Message>
        </span>
      </a>
    </li>
  );
});

/** What the account uses of its quotas, what it has used this month, and whether a bidder serves it. */
function AccountStatus({ me, clusters, outlook }: Props & { clusters: Cluster[] }): ReactNode {
  const hints = useStore(live, (now) => now.hints);
  const minute = useRefreshes(60_000);
  const changes = clusters.map(({ spec, status }) => [
    status.instance,
    status.storage?.bytes,
    hints[spec.id],
  ]);
  const { error } = useQuery(refreshAccount, `${minute} ${changes.join()}`);
  // Usage is summed over every cluster, so it is fetched only once a minute.
  const usage = useQuery((client) => client.getUsage(), minute).value;
  return (
    <>
      {error && <Notice tone="bad">{error}</Notice>}
      <div className="card">
        <AccountFigures me={me} more={{ 'Cost this month': usage ? number(usage.total.cost) : '…' }} />
        {me.authorization === 'Valid' && <Served outlook={outlook} />}
      </div>
    </>
  );
}
