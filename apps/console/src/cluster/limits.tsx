import { useState, type ReactNode } from 'react';
import { isLive, type Cluster, type ClusterDefaults } from '@ebbtide/sdk/browser';
import { counted, number } from '../format';
import { live } from '../live';
import { Field, Form } from '../parts/form';
import { Card } from '../parts/layout';
import { Loaded, Notice } from '../parts/notice';
import { useQuery } from '../query';
import { call, session } from '../session/session';
import { useStore } from '../store';
import {
  defaultOf,
  excessOf,
  inForce,
  LIMITS,
  settingOf,
  updateOf,
  type Limit,
  type Rented,
  type Texts,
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
  /** The edited fields. Only these are sent, so that concurrent changes to the others are kept. */
  const [typed, setTyped] = useState<Texts>({});
  /** The answer to the last save, which can arrive before the stream reports it. */
  const [saved, setSaved] = useState(streamed);
  const cluster = (saved.metadata.generation ?? 0) > (streamed.metadata.generation ?? 0) ? saved : streamed;
  const textOf = (limit: Limit): string => typed[limit] ?? settingOf(cluster, limit);
  const valueOf = (limit: Limit): string => textOf(limit).trim() || defaultOf(defaults, limit);
  const excess = rented && excessOf(rented, valueOf('maxNodes'), valueOf('maxPricePerHour'));

  async function save(): Promise<string> {
    setSaved(await call((client) => client.updateCluster(cluster.metadata.name, updateOf(typed))));
    // What was typed while the request was under way is kept.
    setTyped((now) =>
      Object.fromEntries(Object.entries(now).filter(([limit, text]) => text !== typed[limit as Limit])),
    );
    return 'Saved.';
  }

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
            onChange={({ target }) => setTyped({ ...typed, [limit]: target.value })}
          />
        ))}
      </div>
      {excess && <Notice tone="warn">{excess}</Notice>}
    </Form>
  );
}
