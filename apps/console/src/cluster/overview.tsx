import type { ReactNode } from 'react';
import { isAsleep, isInService, type Cluster, type Explanation } from '@ebbtide/sdk/browser';
import { counted, number, span } from '../format';
import { live } from '../live';
import { Card, Figures, withRemark } from '../parts/layout';
import { Loaded, Notice, Message } from '../parts/notice';
import { useNow, useQuery } from '../query';
import { useStore } from '../store';
import { NodeClaims } from './node-claims';
import { Nodes } from './nodes';
import { savingsOf, type ReadTide } from './series';
import { TideChart } from './tide-chart';

const REASONS_SHOWN = 8;

export function Overview({ cluster, address }: { cluster: Cluster; address: string }): ReactNode {
  const hint = useStore(live, (now) => now.hints[cluster.spec.id]);
  const version = `${cluster.metadata.resourceVersion} ${hint ?? 0}`;
  const isPlanned = isInService(cluster) && (cluster.status.phase === 'Ready' || isAsleep(cluster));
  const tide = useQuery(
    async (client) => {
      const read = await client.getTide(address);
      return { ...read, skewMs: Date.parse(read.now) - Date.now() };
    },
    version,
    ({ nodes }) => nodes !== undefined,
  );
  const nodeClaims = useQuery((client) => client.listNodes(address), hint);
  const explained = useQuery(async (client) => (isPlanned ? client.explain(address) : null), version);
  const explanation = (isPlanned && explained.value) || undefined;
  return (
    <>
      <Loaded query={tide}>
        {(value) => (
          <>
            <TideChart tide={value} />
            <Waiting
              explanation={explanation}
              error={isPlanned && (cluster.status.load?.pods ?? 0) > 0 ? explained.error : undefined}
            />
            <Nodes loads={value.nodes} nodeClaims={nodeClaims.value ?? []} explanation={explanation} />
            <Savings tide={value} />
          </>
        )}
      </Loaded>
      <Card title="NodeClaims">
        <Loaded query={nodeClaims}>{(value) => <NodeClaims nodeClaims={value} />}</Loaded>
      </Card>
    </>
  );
}

function Waiting({ explanation, error }: { explanation?: Explanation; error?: string }): ReactNode {
  const { pods = [], notRunning = [], blocked = [], obstacles = [] } = explanation ?? {};
  const entries = [
    ...pods.map(({ pod, reason, next }) => ({ name: pod, why: `${reason} ${next}` })),
    ...blocked.map(({ object, reason, next = '' }) => ({ name: object, why: `${reason} ${next}` })),
    ...notRunning.map(({ pod, state, reason }) => ({ name: pod, why: `${state}: ${reason}` })),
  ];
  if (entries.length + obstacles.length === 0 && !error) return null;
  const alike = [...Map.groupBy(entries, ({ why }) => why)];
  return (
    <Card title="Why pods wait">
      {[...obstacles, ...(error ? [error] : [])].map((text) => (
        <Notice key={text} tone="warn">
          {text}
        </Notice>
      ))}
      <ul className="reasons">
        {alike.slice(0, REASONS_SHOWN).map(([why, [first, ...rest]]) => (
          <li key={why}>
            <strong>{first?.name}</strong>
            {rest.length > 0 && ` and ${counted(rest.length, 'other')}`}
            <span className="line muted">
              <Message>{why}</Message>
            </span>
          </li>
        ))}
        {alike.length > REASONS_SHOWN && (
          <li className="muted">
            <Message>`ebb explain` has the other reasons.</Message>
          </li>
        )}
      </ul>
    </Card>
  );
}

function Savings({ tide }: { tide: ReadTide }): ReactNode {
  const { ms, asleepMs, cost, alwaysOn } = savingsOf(tide, useNow(5_000) + tide.skewMs);
  const share = (part: number, whole: number): string | false =>
    whole > 0 && `${Math.round((part / whole) * 100)}%`;
  return (
    <Card title="Savings">
      <Figures
        of={{
          Cost: number(cost),
          'If always on': number(alwaysOn),
          Saved: withRemark(number(alwaysOn - cost), share(alwaysOn - cost, alwaysOn)),
          'Asleep or off': withRemark(span(asleepMs), share(asleepMs, ms)),
        }}
      />
      <p className="muted">
        This assumes that a cluster that is always on would have kept this one's most expensive set of nodes,
        at {number(tide.peakPricePerHour)} an hour, for all of its {span(ms)}. Prices are the operator's, and
        a control plane's time has none.
      </p>
    </Card>
  );
}
