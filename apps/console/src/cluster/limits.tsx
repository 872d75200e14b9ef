import { useState, type ReactNode } from 'react';
import type { Cluster, ClusterUpdate } from '@ebbtide/sdk/browser';
import { Field, Form } from '../parts/form';
import { Card } from '../parts/layout';
import { call } from '../session/session';

const FIELDS = {
  maxNodes: ['Most nodes', '1 to 1000'],
  maxPricePerHour: ['Most price an hour', 'For all its nodes together'],
  hold: ['Hold', 'How long a node stays after its last pod, such as 2m'],
  sleepAfter: ['Sleep after', 'How long it stays awake unused, such as 10m, or never'],
  nodeLifetime: ['Node lifetime', 'When a node is replaced, such as 24h'],
  cpu: ['Spare CPU', 'Kept free even with no pod, such as 500m'],
  memory: ['Spare memory', 'Such as 1Gi'],
} as const;

type Values = Record<keyof typeof FIELDS, string>;

function valuesOf({ spec: { sleepAfter, scaling } }: Cluster): Values {
  const all: Partial<Record<keyof Values, string | number>> = { ...scaling, ...scaling?.spare, sleepAfter };
  return Object.fromEntries(
    Object.keys(FIELDS).map((name) => [name, String(all[name as keyof Values] ?? '')]),
  ) as Values;
}

export function Limits({ cluster }: { cluster: Cluster }): ReactNode {
  /** The edited fields. Only these are sent, so that concurrent changes to the others are kept. */
  const [typed, setTyped] = useState<Partial<Values>>({});
  const values = { ...valuesOf(cluster), ...typed };

  async function save(): Promise<string> {
    const entries = Object.entries(typed).map(([name, text]) => {
      const isNumber = name.startsWith('max') && Number.isFinite(Number(text));
      return [name, text.trim() === '' ? null : isNumber ? Number(text) : text.trim()];
    });
    const { cpu, memory, ...rest } = Object.fromEntries(entries) as ClusterUpdate &
      NonNullable<ClusterUpdate['spare']>;
    const spare = cpu === undefined && memory === undefined ? undefined : { cpu, memory };
    await call((client) => client.updateCluster(cluster.metadata.name, { ...rest, spare }));
    setTyped({});
    return 'Saved.';
  }

  return (
    <Card title="Limits">
      <p className="muted">An empty field takes the operator's default.</p>
      <Form action="Save" onSubmit={save} stacked>
        <div className="fields">
          {Object.entries(FIELDS).map(([name, [label, hint]]) => (
            <Field
              key={name}
              name={name}
              label={label}
              hint={hint}
              value={values[name as keyof Values]}
              onChange={({ target }) => setTyped({ ...typed, [name]: target.value })}
            />
          ))}
        </div>
      </Form>
    </Card>
  );
}
