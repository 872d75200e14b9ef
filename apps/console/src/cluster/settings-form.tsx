import type { ReactNode } from 'react';
import type { Cluster, ClusterUpdate } from '@ebbtide/sdk/browser';
import { Field, Form } from '../parts/form';
import { useEdits } from './edits';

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
  const { cluster, typed, edit, save } = useEdits(streamed, (texts) => {
    const fields = Object.entries(texts).map(([name, untrimmed]): [string, unknown] => {
      const text = untrimmed.trim();
      return [name, settings[name]?.isNumber && /^\d+$/.test(text) ? Number(text) : text || null];
    });
    return updateOf(Object.fromEntries(fields));
  });
  return (
    <Form action="Save" onSubmit={save} stacked>
      <div className="fields">
        {Object.entries(settings).map(([name, { label, hint, placeholder, of }]) => (
          <Field
            key={name}
            {...{ name, label, hint, placeholder }}
            value={typed[name] ?? of(cluster) ?? ''}
            onChange={({ target }) => edit(name, target.value)}
          />
        ))}
      </div>
    </Form>
  );
}
