import { memo, useDeferredValue, useState, type CSSProperties, type ReactNode } from 'react';
import { troubleOf, versionOf, type AccountReport, type Cluster } from '@ebbtide/sdk/browser';
import { lifetimeText } from '../cluster/lifetime';
import { addressOf, State } from '../cluster/state';
import { bytes, counted, number } from '../format';
import { live } from '../live';
import { Field, Form } from '../parts/form';
import { Card, Figures, withRemark } from '../parts/layout';
import { Empty, Loading, Notice, Message } from '../parts/notice';
import { useNow, useQuery } from '../query';
import { linkTo, useTitle } from '../route';
import { call } from '../session/session';
import { useStore } from '../store';

const FILTER_FROM = 8;
const BLOCK_ROWS = 20;
/** The style sheet estimates a block's height from this. */
const BLOCKS = { '--block-rows': BLOCK_ROWS } as CSSProperties;

export function ClustersPage({ me }: { me: AccountReport }): ReactNode {
  useTitle('Clusters');
  const clusters = useStore(live, (now) => now.clusters);
  const [filter, setFilter] = useState('');
  const wanted = useDeferredValue(filter.trim().toLowerCase());
  const shown = clusters?.filter(({ metadata }) => metadata.name.includes(wanted)) ?? [];

  async function create({ name = '' }: Record<string, string>): Promise<void> {
    await call((client) => client.createCluster({ name }));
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
      <AccountStatus clusters={clusters?.filter(({ spec }) => spec.account === me.account) ?? []} />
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
  const trouble = troubleOf(cluster);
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

/** What the account uses of its quotas, and what it has used this month. */
function AccountStatus({ clusters }: { clusters: Cluster[] }): ReactNode {
  const awake = clusters.filter(({ status }) => status.instance);
  const hints = useStore(live, (now) => now.hints);
  const version = `${clusters.length} ${awake.map(({ spec }) => hints[spec.id]).join()} ${awake.length}`;
  const { value, error } = useQuery((client) => client.getAccount(), version);
  // Usage is summed over every cluster, so it is fetched only once a minute.
  const usage = useQuery((client) => client.getUsage(), Math.floor(useNow(60_000) / 60_000)).value;
  const association = useQuery((client) => client.getAssociation()).value?.state;
  const { used, quotas, authorization } = value ?? {};
  const of = (amount: string | undefined, limit?: number | string): ReactNode =>
    withRemark(amount ?? '…', limit !== undefined && `of ${limit}`);
  return (
    <>
      {error && <Notice tone="bad">{error}</Notice>}
      {authorization && authorization !== 'Valid' && (
        <Notice tone="warn">No node can be rented in your name. Sign out, and sign in again.</Notice>
      )}
      {association?.startsWith('needs') && (
        <Notice tone="warn">
          Bidders ignore accounts that they don't know. Run `ebb account associate`, so that those who serve
          the operator serve you.
        </Notice>
      )}
      <div className="card">
        <Figures
          of={{
            Awake: of(used && number(used.awakeClusters), quotas?.awakeClusters),
            Nodes: of(used && number(used.nodes), quotas?.nodes),
            'Price an hour': of(used && number(used.pricePerHour), quotas?.pricePerHour),
            Storage: of(used && bytes(used.storage), quotas?.storage),
            Volumes: of(used && bytes(used.volumes ?? 0), quotas?.volumes),
            'Cost this month': of(usage && number(usage.total.cost)),
          }}
        />
      </div>
    </>
  );
}
