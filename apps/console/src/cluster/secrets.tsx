import { useState, type ReactNode } from 'react';
import { EbbtideError, SECRET_LIMITS, type FetchClient, type SecretVersion } from '@ebbtide/sdk/browser';
import { bytes, clock } from '../format';
import { Confirm, Dialog, useQuestion } from '../parts/dialog';
import { FieldError } from '../parts/faults';
import { Field, Form, TextField, useWork } from '../parts/form';
import { Card, Named, QueryTable, Table } from '../parts/layout';
import { useQuery } from '../query';
import { useRefreshes } from '../refreshes';
import { call } from '../session/session';
import { SecretDetail } from './secret-detail';
import { base64Of } from './secret-values';

const REFRESH_MS = 10_000;

interface Props {
  /** The cluster's name. */
  name: string;
  onChange: () => void;
}

export function Secrets({ name }: { name: string }): ReactNode {
  const secrets = useQuery((client) => client.listSecrets(name), useRefreshes(REFRESH_MS));
  const [opened, setOpened] = useState<string>();
  const deleted = secrets.value?.filter((secret) => secret.deleted) ?? [];
  const remove = (path: string): Promise<unknown> =>
    call((client) => client.deleteSecret(name, { path })).then(secrets.again);
  return (
    <>
      <div className="halves">
        <SetValue name={name} onChange={secrets.again} />
        <Card title="In the vault">
          <QueryTable
            query={{ ...secrets, value: secrets.value?.filter((secret) => !secret.deleted) }}
            keyOf={({ path }) => path}
            empty={deleted.length > 0 ? 'Every secret is deleted.' : 'It has no secret yet.'}
            columns={{
              Path: nameOf,
              Actions: ({ path }) => (
                <div className="actions">
                  <button type="button" aria-label={`Show ${path}`} onClick={() => setOpened(path)}>
                    Show
                  </button>
                  <Confirm verb="Delete" subject={path} onConfirm={() => remove(path)}>
                    You can restore it from the list of deleted secrets.
                  </Confirm>
                </div>
              ),
            }}
          />
        </Card>
      </div>
      {deleted.length > 0 && <Deleted name={name} secrets={deleted} onChange={secrets.again} />}
      {opened && (
        <Dialog title={opened} onClose={() => setOpened(undefined)} informs>
          <SecretDetail name={name} path={opened} onChange={secrets.again} />
        </Dialog>
      )}
    </>
  );
}

function nameOf({ path, version, createdAt }: SecretVersion): ReactNode {
  return <Named name={path} detail={`Version ${version}, stored ${clock(Date.parse(createdAt), true)}`} />;
}

function SetValue({ name, onChange }: Props): ReactNode {
  const [question, ask] = useQuestion();

  async function hasValue(path: string, key: string): Promise<boolean> {
    try {
      const { entries } = await call((client) => client.getSecret(name, { path }));
      return entries.some((entry) => entry.key === key && entry.base64 !== '');
    } catch (error) {
      if (error instanceof EbbtideError && error.code === 'not-found') return false;
      throw error;
    }
  }

  async function store({ path = '', key = '', value = '' }: Record<string, string>): Promise<string> {
    if (new Blob([value]).size > SECRET_LIMITS.bytes)
      throw new FieldError('value', `“Value” must have at most ${bytes(SECRET_LIMITS.bytes)}.`);
    if (value === '' && (await hasValue(path, key))) {
      const text = `The key ${key} of ${path} has a value, and this would replace it with an empty one.`;
      if (!(await ask({ title: 'Store an empty value?', text, verb: 'Store it empty' })))
        throw new FieldError('value', '“Value” is empty, so nothing was stored.');
    }
    const entries = [{ key, base64: base64Of(value) }];
    const { version } = await call((client) => client.setSecret(name, { path, entries }));
    onChange();
    return `${path} is at version ${version}.`;
  }

  return (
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
      {question}
    </Card>
  );
}

function Deleted({ name, secrets, onChange }: Props & { secrets: SecretVersion[] }): ReactNode {
  const work = useWork();
  /** The list may be out of date, and neither action must touch a secret that has been stored again. */
  async function ifStillDeleted(
    path: string,
    version: number,
    act: (client: FetchClient) => Promise<unknown>,
  ): Promise<void> {
    await call(async (client) => {
      const now = (await client.listSecrets(name)).find((secret) => secret.path === path);
      if (!now?.deleted || now.version !== version)
        throw new Error(`${path} has changed since this list was read, so nothing was done.`);
      await act(client);
    });
    onChange();
  }
  const restore = ({ path, version }: SecretVersion): Promise<void> =>
    ifStillDeleted(path, version, (client) => client.rollBackSecret(name, { path, version }));
  const erase = ({ path, version }: SecretVersion): Promise<void> =>
    ifStillDeleted(path, version, (client) => client.deleteSecret(name, { path, purge: true }));
  return (
    <Card title="Deleted secrets">
      <p className="muted">
        A deleted secret counts towards the cluster's limit of {SECRET_LIMITS.paths} secrets until you erase
        it.
      </p>
      {work.outcome}
      <Table
        rows={secrets}
        keyOf={({ path }) => path}
        empty=""
        columns={{
          Path: nameOf,
          Actions: (secret) => (
            <div className="actions">
              <button
                type="button"
                aria-label={`Restore ${secret.path}`}
                aria-disabled={work.busy}
                onClick={() => void work.run(() => restore(secret))}
              >
                Restore
              </button>
              <Confirm verb="Erase" subject={secret.path} onConfirm={() => erase(secret)} requiresName>
                Every version of it is erased from the vault for good.
              </Confirm>
            </div>
          ),
        }}
      />
    </Card>
  );
}
