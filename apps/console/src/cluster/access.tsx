import type { ReactNode } from 'react';
import { EbbtideError, ROLES, standingGrants, type Cluster, type Grant } from '@ebbtide/sdk/browser';
import { clock, span } from '../format';
import { Command } from '../parts/copy';
import { Confirm } from '../parts/dialog';
import { blame, FieldError } from '../parts/faults';
import { Choice, Field, Form } from '../parts/form';
import { Badge, Card, Named, Table } from '../parts/layout';
import { useNow } from '../query';
import { saveFile } from '../save-file';
import { call } from '../session/session';

export function Access({ cluster }: { cluster: Cluster }): ReactNode {
  const { name } = cluster.metadata;

  async function download({ grant = '', role, ttl }: Record<string, string>): Promise<string> {
    const kubeconfig = await call((client) =>
      client.kubeconfig(name, { name: grant, role: role as Grant['role'], ttl: ttl || undefined }),
    ).catch((error: unknown) => {
      const isTaken = cluster.spec.grants.some((each) => each.name === grant);
      if (!isTaken || !(error instanceof EbbtideError) || error.code !== 'conflict') throw error;
      throw new FieldError(
        'grant',
        `The grant ${grant} exists, and can't be changed. Choose another name, or revoke it first.`,
      );
    });
    const file = `${name}.kubeconfig`;
    saveFile(file, kubeconfig);
    return `Use it with \`export KUBECONFIG=${file}\`, and keep it as you would a password.`;
  }

  async function share({ account = '', role = '' }: Record<string, string>): Promise<string> {
    await call((client) =>
      client.share(name, { account: account.replace(/^@/, ''), role: role as Grant['role'] }),
    ).catch(blame('account', 'forbidden'));
    return `${account} has the role ${role}, and sees the cluster after signing in.`;
  }

  return (
    <>
      <Card title="Download a kubeconfig">
        <p className="muted">
          It works for whoever holds it, until it ends or you revoke it. On your own machine, this command
          keeps no secret in the file:
        </p>
        <Command>{`ebb kubeconfig ${name} --merge`}</Command>
        <Form action="Download" onSubmit={download}>
          <Field name="grant" sentAs="name" label="Grant" defaultValue="download" maxLength={63} required />
          <Choice name="role" label="Its role" among={ROLES.toReversed()} />
          <Field name="ttl" label="Lasts" placeholder="until revoked, or 8h, 30d…" />
        </Form>
      </Card>
      <Card title="Share with a person">
        <Form action="Share" onSubmit={share} clears>
          <Field name="account" label="Handle" placeholder="bob.example.com" required />
          <Choice name="role" label="Their role" among={ROLES} />
        </Form>
      </Card>
      <Card title="Who has access">
        <Grants cluster={cluster} />
      </Card>
    </>
  );
}

function Grants({ cluster }: { cluster: Cluster }): ReactNode {
  const now = useNow(1_000);
  const standing = standingGrants(cluster, now);
  const revoke = ({ name }: Grant): Promise<unknown> =>
    call((client) => client.revokeGrant(cluster.metadata.name, name));
  return (
    <Table
      rows={cluster.spec.grants}
      keyOf={({ id }) => id}
      empty="Nobody. Download a kubeconfig to make a grant."
      columns={{
        Grant: (grant) => <Named name={grant.name} detail={grant.account} />,
        Role: ({ role }) => role,
        Ends: ({ expiresAt }) => (expiresAt ? <End at={Date.parse(expiresAt)} now={now} /> : 'When revoked'),
        Action: (grant) =>
          standing.includes(grant) ? (
            <Confirm verb="Revoke" subject={grant.name} onConfirm={() => revoke(grant)}>
              Its kubeconfigs stop working at once, open watches and shells included.
            </Confirm>
          ) : (
            <Confirm verb="Remove" subject={grant.name} onConfirm={() => revoke(grant)}>
              Its kubeconfigs have already stopped working. This removes every expired grant from the list.
            </Confirm>
          ),
      }}
    />
  );
}

function End({ at, now }: { at: number; now: number }): ReactNode {
  return (
    <>
      {at > now ? `In ${span(at - now)}` : <Badge tone="bad">Expired</Badge>}
      <small className="line">{clock(at, true)}</small>
    </>
  );
}
