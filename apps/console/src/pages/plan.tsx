import { useState, type ReactNode } from 'react';
import type { Estimate } from '@ebbtide/sdk/browser';
import { counted, number } from '../format';
import { blame } from '../parts/faults';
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
const NOTICES_SHOWN = 50;

/** Kept outside the component, so that the text survives a visit to another page. Another account gets a new page load. */
let draft = EXAMPLE;

export function PlanPage(): ReactNode {
  useTitle('Plan');
  const [text, setText] = useState(draft);
  const [made, setMade] = useState<{ manifests: string; plan: Estimate }>();
  const isStale = made !== undefined && made.manifests !== text;
  async function submit(): Promise<void> {
    setMade(undefined);
    const plan = await call((client) => client.plan({ manifests: text })).catch(blame('manifests'));
    setMade({ manifests: text, plan });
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
          <Form action="Show the plan" onSubmit={submit} keepsDraft stacked>
            <TextField
              name="manifests"
              label="Manifests"
              hint="YAML or JSON, of at most 60,000 characters."
              rows={16}
              wrap="off"
              value={text}
              onChange={({ target }) => setText((draft = target.value))}
              required
            />
          </Form>
        </div>
        <Card title="What it would rent">
          <div aria-live="polite">
            {isStale && (
              <Notice tone="warn">
                This plan is out of date, because the manifests have changed. Show the plan again.
              </Notice>
            )}
            {made ? <Result {...made.plan} /> : <Empty>Paste your manifests, or try these.</Empty>}
          </div>
        </Card>
      </div>
    </>
  );
}

function Result({ nodes, unplaced, pricePerHour, notes }: Estimate): ReactNode {
  const refusals = [...Map.groupBy(unplaced, ({ reason }) => reason)].map(
    ([reason, alike]) => `No place for ${someOf(alike.map(({ pod }) => pod))}. ${reason}`,
  );
  return (
    <>
      <Figures
        of={{
          Nodes: nodes.length,
          ...(unplaced.length > 0 && { 'Pods left out': number(unplaced.length) }),
          'Price an hour': number(pricePerHour),
          'A month, if always on': number(pricePerHour * HOURS_A_MONTH),
        }}
      />
      <Notices tone="warn" texts={notes} noun="warning" />
      <Notices tone="bad" texts={refusals} noun="reason" />
      <Table
        rows={[...Map.groupBy(nodes, ({ shape }) => shape)]}
        keyOf={([shape]) => shape}
        empty={
          unplaced.length > 0
            ? 'No node would be rented, because none of these pods has a place.'
            : 'No node is needed.'
        }
        columns={{
          Shape: ([shape, alike]) => `${alike.length} × ${shape}`,
          'Price each': ([, alike]) => number(alike[0]?.pricePerHour ?? 0),
          Pods: ([, alike]) => someOf(alike.flatMap(({ pods }) => pods)),
        }}
      />
    </>
  );
}

function Notices({ tone, texts, noun }: { tone: 'warn' | 'bad'; texts: string[]; noun: string }): ReactNode {
  const more = texts.length - NOTICES_SHOWN;
  const rest = more > 0 ? [`${counted(more, `more ${noun}`)} not shown. \`ebb plan\` prints all.`] : [];
  return [...texts.slice(0, NOTICES_SHOWN), ...rest].map((text, index) => (
    <Notice key={index} tone={tone}>
      {text}
    </Notice>
  ));
}

function someOf(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(', ') + (more > 0 ? ` and ${counted(more, 'other')}` : '');
}
