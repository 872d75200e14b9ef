import type { ReactNode } from 'react';
import { isLive, type Cluster, type ClusterDefaults } from '@ebbtide/sdk/browser';
import { counted, number } from '../format';
import { live } from '../live';
import { Field, Form } from '../parts/form';
import { Card } from '../parts/layout';
import { Loaded, Notice } from '../parts/notice';
import { useQuery } from '../query';
import { session } from '../session/session';
import { useStore } from '../store';
import { useEdits } from './edits';
import {
  defaultOf,
  excessOf,
  inForce,
  LIMITS,
  settingOf,
  updateOf,
  type Limit,
  type Rented,
} from './limit-rules';

export function Limits({ cluster }: { cluster: Cluster }): ReactNode {
  const hint = useStore(live, (now) => now.hints[cluster.spec.id]);
  const defaults = useQuery((client) => client.getDefaults());
  const { value: rented } = useQuery(async (client): Promise<Rented> => {
    const nodeClaims = (await client.listNodes(cluster.metadata.name)).filter(isLive);
    const price = nodeClaims.reduce((sum, { spec }) => sum + spec.shape.pricePerHour, 0);
    return { nodes: nodeClaims.length, pricePerHour: Number(price.toFixed(9)) };
  }, hint);
  const aside = rented && (
    <span className="muted">
      Now {counted(rented.nodes, 'node')}, at {number(rented.pricePerHour)} an hour
    </span>
  );
  return (
    <Card title="Limits" aside={aside}>
      <p className="muted">An empty field takes the operator's default, if there is one.</p>
      <Loaded query={defaults}>
        {(value) => <LimitsForm streamed={cluster} defaults={value} rented={rented} />}
      </Loaded>
    </Card>
  );
}

interface FormProps {
  streamed: Cluster;
  defaults: ClusterDefaults;
  rented: Rented | undefined;
}

function LimitsForm({ streamed, defaults, rented }: FormProps): ReactNode {
  const quotas = useStore(session, (now) => now.me?.quotas);
  const { cluster, typed, edit, save } = useEdits(streamed, updateOf);
  const textOf = (limit: Limit): string => typed[limit] ?? settingOf(cluster, limit);
  const valueOf = (limit: Limit): string => textOf(limit).trim() || defaultOf(defaults, limit);
  const excess = rented && excessOf(rented, valueOf('maxNodes'), valueOf('maxPricePerHour'));

  return (
    <Form action="Save" onSubmit={save} stacked>
      <div className="fields">
        {(Object.keys(LIMITS) as Limit[]).map((limit) => (
          <Field
            key={limit}
            name={limit}
            label={LIMITS[limit][0]}
            hint={
              <>
                <span className="in-force">{inForce(limit, cluster, defaults, quotas)}</span>{' '}
                {LIMITS[limit][1]}
              </>
            }
            placeholder={defaultOf(defaults, limit)}
            value={textOf(limit)}
            onChange={({ target }) => edit(limit, target.value)}
          />
        ))}
      </div>
      {excess && <Notice tone="warn">{excess}</Notice>}
    </Form>
  );
}
