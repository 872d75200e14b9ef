import { useState, type ReactNode } from 'react';
import type { AccountReport, QuotasChange } from '@ebbtide/sdk/browser';
import { bytes, number } from '../format';
import { Dialog } from '../parts/dialog';
import { Field, Form } from '../parts/form';

type Name = keyof AccountReport['quotas'];

const LABELS: Record<Name, string> = {
  clusters: 'Clusters',
  awakeClusters: 'Awake clusters',
  nodes: 'Nodes',
  pricePerHour: 'Price an hour',
  storage: 'Storage in etcd',
  volumes: 'Volumes',
  requestsPerSecond: 'Requests a second',
};
const NAMES = Object.keys(LABELS) as Name[];

const isSize = (name: Name): boolean => name === 'storage' || name === 'volumes';

function hintFor(name: Name, { used }: AccountReport): string {
  if (name === 'requestsPerSecond') return 'For each gateway replica.';
  const amount = used[name] ?? 0;
  return isSize(name) ? `It uses ${bytes(amount)}. Give a size, such as 2Gi.` : `It uses ${number(amount)}.`;
}

/** Text that is no number is sent as it is, so that the gateway states the field's rule. */
function valueOf(name: Name, text: string): string | number | null {
  if (text === '') return null;
  return !isSize(name) && /^\d*\.?\d+$/.test(text) ? Number(text) : text;
}

interface QuotasProps {
  of: AccountReport;
  name: string;
  onSave: (change: QuotasChange) => Promise<unknown>;
}

export function EditQuotas({ of: account, name: subject, onSave }: QuotasProps): ReactNode {
  /** The edited fields while the dialog is open. Only these are sent, so that concurrent changes to the others are kept. */
  const [typed, setTyped] = useState<Partial<Record<Name, string>>>();

  async function save(values: Record<string, string>): Promise<void> {
    const edited = NAMES.filter((name) => typed?.[name] !== undefined);
    await onSave(Object.fromEntries(edited.map((name) => [name, valueOf(name, values[name] ?? '')])));
    setTyped(undefined);
  }

  return (
    <>
      <button type="button" aria-label={`Quotas of ${subject}`} onClick={() => setTyped({})}>
        Quotas
      </button>
      {typed && (
        <Dialog title={`Quotas of ${subject}`} onClose={() => setTyped(undefined)}>
          <p className="muted">
            An empty field takes the default that it shows. A lower quota refuses more, but removes no
            cluster, node or data.
          </p>
          <Form action="Save" onSubmit={save} stacked>
            <div className="quotas">
              {NAMES.map((name) => (
                <Field
                  key={name}
                  name={name}
                  label={LABELS[name]}
                  hint={hintFor(name, account)}
                  placeholder={String(account.defaultQuotas?.[name] ?? 'no limit')}
                  value={typed[name] ?? account.quotaOverrides?.[name] ?? ''}
                  onChange={({ target }) => setTyped({ ...typed, [name]: target.value })}
                />
              ))}
            </div>
          </Form>
        </Dialog>
      )}
    </>
  );
}
