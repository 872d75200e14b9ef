import { useState, type ReactNode } from 'react';
import type { AccountReport, Cluster, TokenReply, TokenReport } from '@ebbtide/sdk/browser';
import { clock } from '../format';
import { live } from '../live';
import { Command } from '../parts/copy';
import { Confirm } from '../parts/dialog';
import { Card, Named, QueryTable } from '../parts/layout';
import { Notice } from '../parts/notice';
import { useNow, useQuery, type Query } from '../query';
import { useTitle } from '../route';
import { call } from '../session/session';
import { useStore } from '../store';
import { NewToken } from './new-token';
import { reachOf } from './reach';

const TIMES = {
  Created: ({ createdAt }: TokenReport) => clock(Date.parse(createdAt), true),
  Ends: ({ expiresAt }: TokenReport) => clock(Date.parse(expiresAt), true),
};

/** The form that had the keyboard focus is gone once the token is shown. */
const takeFocus = (element: HTMLElement | null): void => element?.focus();

export function TokensPage({ me }: { me: AccountReport }): ReactNode {
  useTitle('Tokens');
  const clusters = useStore(live, (now) => now.clusters)?.filter(({ spec }) => spec.account === me.account);
  const tokens = useQuery(
    (client) => client.listTokens(),
    useStore(live, (now) => now.hints['installation']),
  );
  const now = useNow(1_000);
  const those = (isNamed: boolean): Query<TokenReport[]> => ({
    ...tokens,
    value: tokens.value?.filter(({ name, expiresAt }) => !name !== isNamed && Date.parse(expiresAt) > now),
  });
  /** The token that was just created. It is kept nowhere else, so leaving the page forgets it. */
  const [made, setMade] = useState<TokenReply>();

  async function revoke({ id }: TokenReport): Promise<void> {
    await call((client) => client.revokeToken(id));
    if (made?.id === id) setMade(undefined);
    tokens.again();
  }

  return (
    <>
      <h1>Tokens</h1>
      <p className="muted">
        A script or a CI job gives a token to <code>ebb</code> in <code>EBB_TOKEN</code>, or to the HTTP API
        as a bearer token.
      </p>
      {made ? (
        <Card title={`New token: ${made.name ?? made.id}`}>
          <Notice tone="warn">
            Copy it now, because it is not shown again. Keep it as you would a password.
          </Notice>
          <div ref={takeFocus} tabIndex={-1}>
            <Command subject="the token">{made.token}</Command>
          </div>
          <div className="actions">
            <button type="button" onClick={() => setMade(undefined)}>
              Done
            </button>
          </div>
        </Card>
      ) : (
        <NewToken clusters={clusters ?? []} onCreate={(token) => (setMade(token), tokens.again())} />
      )}
      <Card title="API tokens">
        <QueryTable
          query={those(true)}
          keyOf={({ id }) => id}
          empty="You have no API token."
          columns={{
            Token: ({ name }) => <strong>{name}</strong>,
            Reaches: (token) => <Reach of={token} clusters={clusters} />,
            ...TIMES,
            Action: (token) => (
              <Confirm verb="Revoke" subject={token.name ?? ''} onConfirm={() => revoke(token)}>
                It stops working at once, as do the kubeconfigs that it got, unless they are for a named
                grant. The clusters that it created stay.
              </Confirm>
            ),
          }}
        />
      </Card>
      <Card title="Sign-ins">
        <QueryTable
          query={those(false)}
          keyOf={({ id }) => id}
          empty="You have no sign-in."
          columns={{
            'Sign-in': ({ id, current, link }) => (
              <Named
                name={
                  current ? 'This browser' : link ? 'An unopened console link' : 'Another browser, or ebb'
                }
                detail={id}
              />
            ),
            ...TIMES,
            Action: (token) =>
              !token.current && (
                <Confirm verb="Revoke" subject={`sign-in ${token.id}`} onConfirm={() => revoke(token)}>
                  Whoever uses it has to sign in again. Your clusters and API tokens are not affected.
                </Confirm>
              ),
          }}
        />
      </Card>
    </>
  );
}

function Reach({ of: token, clusters }: { of: TokenReport; clusters: Cluster[] | undefined }): ReactNode {
  if (!clusters) return '…';
  const [reach, remark] = reachOf(token, clusters);
  return (
    <>
      {reach}
      <small className="line">{remark}</small>
    </>
  );
}
