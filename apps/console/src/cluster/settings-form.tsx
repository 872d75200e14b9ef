import { useState, type ReactNode } from 'react';
import type { Cluster, ClusterUpdate } from '@ebbtide/sdk/browser';
import { Field, Form } from '../parts/form';
import { call } from '../session/session';

export interface Setting {
  label: string;
  hint: string;
  /** What holds while the field is empty. */
  placeholder: string;
  isNumber?: true;
  of: (cluster: Cluster) => string | number | undefined;
}

interface Props {
  cluster: Cluster;
  /** By each field's name in the request. */
  settings: Record<string, Setting>;
  /** Puts the edited fields in their place in the request. */
  updateOf?: (fields: object) => ClusterUpdate;
}

/** Edits some settings of a cluster. Only the edited ones are sent, and an empty field unsets its setting. */
export function SettingsForm({
  cluster: streamed,
  settings,
  updateOf = (fields) => fields,
}: Props): ReactNode {
  const [typed, setTyped] = useState<Record<string, string>>({});
  /** The answer to the last save, which can arrive before the stream reports it. */
  const [saved, setSaved] = useState(streamed);
  const cluster = (saved.metadata.generation ?? 0) > (streamed.metadata.generation ?? 0) ? saved : streamed;

  async function save(values: Record<string, string>): Promise<string> {
    const fields = Object.keys(typed).map((name): [string, unknown] => {
      const text = values[name] ?? '';
      return [name, settings[name]?.isNumber && /^\d+$/.test(text) ? Number(text) : text || null];
    });
    const update = updateOf(Object.fromEntries(fields));
    setSaved(await call((client) => client.updateCluster(cluster.metadata.name, update)));
    setTyped((now) => Object.fromEntries(Object.entries(now).filter(([name, text]) => text !== typed[name])));
    return 'Saved.';
  }

  return (
    <Form action="Save" onSubmit={save} stacked>
      <div className="fields">
        {Object.entries(settings).map(([name, { label, hint, placeholder, of }]) => (
          <Field
            key={name}
            {...{ name, label, hint, placeholder }}
            value={typed[name] ?? of(cluster) ?? ''}
            onChange={({ target }) => setTyped({ ...typed, [name]: target.value })}
          />
        ))}
      </div>
    </Form>
  );
}
