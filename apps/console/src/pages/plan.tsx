import { useState, type ReactNode } from 'react';
import type { Estimate } from '@ebbtide/sdk/browser';
import { counted, number } from '../format';
import { Form, TextField } from '../parts/form';
import { Card, Figures, Table } from '../parts/layout';
import { Empty, Notice } from '../parts/notice';
import { useTitle } from '../route';
import { call } from '../session/session';

const EXAMPLE = `apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 6
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers:
        - name: web
          image: nginx
          resources:
            requests: { cpu: 750m, memory: 1Gi }
`;
const HOURS_A_MONTH = 730;
const NAMES_SHOWN = 4;

/** Kept outside the component, so that the text survives a visit to another page. */
let draft = EXAMPLE;

export function PlanPage(): ReactNode {
  useTitle('Plan');
  const [plan, setPlan] = useState<Estimate>();
  async function submit({ manifests = '' }: Record<string, string>): Promise<void> {
    setPlan(undefined);
    setPlan(await call((client) => client.plan({ manifests })));
  }
  return (
    <>
      <h1>Plan</h1>
      <p className="muted">
        Which nodes some manifests would rent in an empty cluster, and at what price. Nothing is rented or
        stored.
      </p>
      <div className="halves">
        <div className="card">
          <Form action="Show the plan" onSubmit={submit} stacked>
            <TextField
              name="manifests"
              label="Manifests"
              hint="YAML or JSON, of at most 60,000 characters."
              rows={16}
              wrap="off"
              defaultValue={draft}
              onChange={({ target }) => (draft = target.value)}
              required
            />
          </Form>
        </div>
        <Card title="What it would rent">
          <div aria-live="polite">
            {plan ? <Result {...plan} /> : <Empty>Paste your manifests, or try these.</Empty>}
          </div>
        </Card>
      </div>
    </>
  );
}

function Result({ nodes, unplaced, pricePerHour, notes }: Estimate): ReactNode {
  return (
    <>
      <Figures
        of={{
          Nodes: nodes.length,
          'Price an hour': number(pricePerHour),
          'A month, if always on': number(pricePerHour * HOURS_A_MONTH),
        }}
      />
      {notes.slice(0, 10).map((note, index) => (
        <Notice key={index} tone="warn">
          {note}
        </Notice>
      ))}
      {[...Map.groupBy(unplaced, ({ reason }) => reason)].slice(0, 10).map(([reason, alike]) => (
        <Notice
          key={reason}
          tone="bad"
        >{`No place for ${someOf(alike.map(({ pod }) => pod))}. ${reason}`}</Notice>
      ))}
      <Table
        rows={[...Map.groupBy(nodes, ({ shape }) => shape)]}
        keyOf={([shape]) => shape}
        empty="No node is needed."
        columns={{
          Shape: ([shape, alike]) => `${alike.length} × ${shape}`,
          'Price each': ([, alike]) => number(alike[0]?.pricePerHour ?? 0),
          Pods: ([, alike]) => someOf(alike.flatMap(({ pods }) => pods)),
        }}
      />
    </>
  );
}

function someOf(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${counted(more, 'other')}` : '');
}
