import type { ReactNode } from 'react';
import { ROLES, type Cluster, type Grant } from '@ebbtide/sdk/browser';
import { clock } from '../format';
import { Confirm } from '../parts/dialog';
import { Choice, Field, Form } from '../parts/form';
import { Card, Named, Table } from '../parts/layout';
import { call } from '../session/session';

export function Access({ cluster: { metadata, spec } }: { cluster: Cluster }): ReactNode {
  const { name } = metadata;

  async function download({ grant, role, ttl }: Record<string, string>): Promise<string> {
    const kubeconfig = await call((client) =>
      client.kubeconfig(name, { name: grant, role: role as Grant['role'], ttl: ttl || undefined }),
    );
    const link = Object.assign(document.createElement('a'), {
      href: URL.createObjectURL(new Blob([kubeconfig])),
      download: `${name}.kubeconfig`,
    });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
    return `Use it with \`export KUBECONFIG=${link.download}\`, and keep it as you would a password.`;
  }

  async function share({ account = '', role = '' }: Record<string, string>): Promise<string> {
    await call((client) =>
      client.share(name, { account: account.replace(/^@/, ''), role: role as Grant['role'] }),
    );
    return `${account} has the role ${role}, and sees the cluster after signing in.`;
  }

  return (
    <>
      <Card title="Download a kubeconfig">
        <p className="muted">
          It works for whoever holds it, until it ends or you revoke it. On your own machine,{' '}
          <code>ebb kubeconfig {name} --merge</code> keeps no secret in the file.
        </p>
        <Form action="Download" onSubmit={download}>
          <Field name="grant" label="Grant" defaultValue="download" maxLength={63} required />
          <Choice name="role" label="Its role" among={ROLES.toReversed()} />
          <Field name="ttl" label="Lasts" placeholder="until revoked" title="Such as 8h or 30d" />
        </Form>
      </Card>
      <Card title="Share with a person">
        <Form action="Share" onSubmit={share} clears>
          <Field name="account" label="Handle" placeholder="bob.example.com" required />
          <Choice name="role" label="Their role" among={ROLES} />
        </Form>
      </Card>
      <Card title="Who has access">
        <Table
          rows={spec.grants}
          keyOf={({ id }) => id}
          empty="Nobody. Download a kubeconfig to make a grant."
          columns={{
            Grant: (grant) => <Named name={grant.name} detail={grant.account} />,
            Role: ({ role }) => role,
            Ends: ({ expiresAt }) => (expiresAt ? clock(Date.parse(expiresAt), true) : 'When revoked'),
            Action: (grant) => (
              <Confirm
                verb="Revoke"
                subject={grant.name}
                onConfirm={() => call((client) => client.revokeGrant(name, grant.name))}
              >
                Its kubeconfigs stop working at once, open watches and shells included.
              </Confirm>
            ),
          }}
        />
      </Card>
    </>
  );
}
