import { useState, type ReactNode } from 'react';
import type { SecretEntry } from '@ebbtide/sdk/browser';
import { clock } from '../format';
import { Confirm, Dialog } from '../parts/dialog';
import { Field, Form, TextField } from '../parts/form';
import { Card, Named, QueryTable } from '../parts/layout';
import { useQuery } from '../query';
import { call } from '../session/session';

export function Secrets({ name }: { name: string }): ReactNode {
  const secrets = useQuery(async (client) =>
    (await client.listSecrets(name)).filter(({ deleted }) => !deleted),
  );
  const [opened, setOpened] = useState<string>();

  async function store({ path = '', key = '', value = '' }: Record<string, string>): Promise<string> {
    const base64 = btoa(
      Array.from(new TextEncoder().encode(value), (byte) => String.fromCharCode(byte)).join(''),
    );
    const { version } = await call((client) => client.setSecret(name, { path, entries: [{ key, base64 }] }));
    secrets.again();
    return `${path} is at version ${version}.`;
  }

  return (
    <div className="halves">
      <Card title="Set a value">
        <p className="muted">
          It goes into the cluster's vault, beside the path's other keys, and an ExternalSecret brings it in.
          This wakes nothing.
        </p>
        <Form action="Store" onSubmit={store} stacked clears>
          <Field name="path" label="Path" placeholder="shop/database" required />
          <Field name="key" label="Key" placeholder="password" required />
          <TextField name="value" label="Value" rows={3} />
        </Form>
      </Card>
      <Card title="In the vault">
        <QueryTable
          query={secrets}
          keyOf={({ path }) => path}
          empty="It has no secret yet."
          columns={{
            Path: ({ path, version, createdAt }) => (
              <Named name={path} detail={`Version ${version}, ${clock(Date.parse(createdAt), true)}`} />
            ),
            Actions: ({ path }) => (
              <div className="actions">
                <button type="button" aria-label={`Show ${path}`} onClick={() => setOpened(path)}>
                  Show
                </button>
                <Confirm
                  verb="Delete"
                  subject={path}
                  onConfirm={() => call((client) => client.deleteSecret(name, { path })).then(secrets.again)}
                >
                  <code>ebb secret rollback</code> can bring it back.
                </Confirm>
              </div>
            ),
          }}
        />
        {opened && (
          <Dialog title={opened} onClose={() => setOpened(undefined)}>
            <Content name={name} path={opened} />
          </Dialog>
        )}
      </Card>
    </div>
  );
}

function Content({ name, path }: { name: string; path: string }): ReactNode {
  const entries = useQuery(async (client) => (await client.getSecret(name, { path })).entries);
  return (
    <QueryTable
      query={entries}
      keyOf={({ key }) => key}
      empty="It has no key."
      columns={{ Key: ({ key }) => key, Value: (entry) => <pre>{textOf(entry)}</pre> }}
    />
  );
}

function textOf({ base64 }: SecretEntry): string {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    return `${bytes.length} bytes that are not text`;
  }
}
